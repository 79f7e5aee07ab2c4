#!/bin/bash
# The audit's probes for bash.
draw() {
  printf 'bash_random=%s\tbash_srandom=%s\n' "$RANDOM-$RANDOM-$RANDOM-$RANDOM" "$SRANDOM-$SRANDOM"
}

draw
while read -r _; do draw; done
