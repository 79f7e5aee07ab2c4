#!/bin/bash
# The audit's probes for PostgreSQL, in one open session of a server of its own.
set -e
programs=(/usr/lib/postgresql/*/bin)
command -v initdb >/dev/null || PATH=${programs[-1]}:$PATH
as_owner() { setpriv --reuid=postgres --regid=postgres --clear-groups "$@"; }

folder=$(as_owner mktemp -d /tmp/postgresql.XXXXXX)
cd "$folder"
as_owner initdb --no-sync --no-instructions --locale=C --auth=trust --pgdata=data >/dev/null
as_owner pg_ctl start --silent --timeout=300 --pgdata=data --log=log \
  --options="-k $folder -h '' -F -B 16MB -c autovacuum=off"
trap 'as_owner pg_ctl stop --silent --pgdata=data --mode=immediate' EXIT

# A sample without REPEATABLE takes its seed from the process's own generator.
draw="SELECT 'postgresql_random=' || random(), 'postgresql_uuid=' || gen_random_uuid(),
  'postgresql_sample=' || md5(string_agg(n::text, ',')) FROM numbers TABLESAMPLE BERNOULLI (50);"
{
  echo "CREATE TABLE numbers AS SELECT generate_series(1, 200) AS n; $draw"
  while read -r _; do echo "$draw"; done
} | psql -XqAt -F $'\t' --host="$folder" --username=postgres
