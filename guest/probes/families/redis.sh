#!/bin/bash
# The audit's probes for Redis, on a server of its own.
set -e
cd "$(mktemp -d /tmp/redis.XXXXXX)"
redis-server --port 0 --unixsocket socket --save '' --logfile log &
server=$!
trap 'kill $server' EXIT
client() { redis-cli -s socket "$@"; }
until client ping &>/dev/null; do
  kill -0 $server
  sleep 0.1
done

# A small set draws from the C library, and a large one also from Redis's Mersenne Twister.
client sadd small {1..100} >/dev/null
client sadd large m{1..1000} >/dev/null
draw() {
  mapfile -t lines < <(printf '%s\n' 'acl genpass' 'srandmember '{small,large}' -10' | client)
  printf 'redis_genpass=%s\tredis_small_set=%s\tredis_large_set=%s\n' \
    "${lines[0]}" "${lines[*]:1:10}" "${lines[*]:11:10}"
}

draw
while read -r _; do draw; done
