#!/bin/bash
# Keeps the runtime that the argument names drawing. Each draws in batches, and prints the
# generation and the first batch that began in it. It ends if its own data has changed.
# shellcheck disable=SC2016
generation=/run/unclone/generation

# The memory of dead generators is soon used for strings.
in_ruby() {
  ruby --disable-gems -e '
    $stdout.sync = true
    own, twins, last = Random.new, [Random.new(7), Random.new(7)]
    texts = Array.new(200) { "x" * 2500 }
    loop do
      now = File.read(ARGV[0], 32)
      batch = Array.new(100) { [rand, own.rand] }.flatten
      puts "#{now} {\"main\": #{batch}}" if now != last
      last = now
      abort "damaged" if twins[0].rand != twins[1].rand || texts.shift != "x" * 2500
      texts << "x" * 2500
      10.times { Random.new.rand }
    end' $generation
}

# Interpreters come and go.
in_perl() {
  perl -Mthreads -e '
    $| = 1;
    for (my $round = 0; ; ++$round) {
      open my $file, "<", $ARGV[0];
      read $file, my $now, 32;
      my @batch = map { rand } 1 .. 2000;
      print "$now {\"main\": [", join(",", @batch[0 .. 19]), "]}\n" if $now ne $last;
      $last = $now;
      next if $round % 50;
      die "damaged" if async { rand; srand 7; rand for 1 .. 5000; int rand 1e9 }->join
        != ($chosen //= async { srand 7; rand for 1 .. 5000; int rand 1e9 }->join);
    }' $generation
}

in_php() {
  php -n -r '
    $twins = [new Random\Engine\Mt19937(7), new Random\Engine\Mt19937(7)];
    for ($last = ""; $twins[0]->generate() === $twins[1]->generate(); $last = $now) {
      $now = file_get_contents($argv[1], length: 32);
      $batch = array_map(fn() => mt_rand(0, PHP_INT_MAX), range(1, 1000));
      if ($now !== $last) echo "$now ", json_encode(["main" => array_slice($batch, 0, 20)]), "\n";
    }' $generation
}

in_bash() {
  while read -r now _ <$generation; do
    for _ in {1..50}; do value=$RANDOM-$RANDOM-$RANDOM; done
    [[ $now == "$last" ]] || echo "$now {\"main\": [\"$value\"]}"
    last=$now
  done
}

in_postgresql() {
  PATH=$(echo /usr/lib/postgresql/*/bin):$PATH
  as_owner() { setpriv --reuid=postgres --regid=postgres --clear-groups "$@"; }
  cd "$(as_owner mktemp -d)" || exit
  as_owner initdb --no-sync --locale=C --auth=trust --pgdata=data >/dev/null
  as_owner pg_ctl start -s -t 300 -D data -l log -o "-k $PWD -h '' -F -B 16MB"
  psql -Xq -h "$PWD" -U postgres -c "DO \$\$ DECLARE now text; last text; total float; BEGIN LOOP
    now = pg_read_file('$generation', 0, 32);
    total = sum(random()) FROM generate_series(1, 2000);
    IF now IS DISTINCT FROM last THEN RAISE NOTICE '% {\"main\": [%]}', now, total; END IF;
    last = now;
  END LOOP; END \$\$" 2>&1 | sed -u 's/^NOTICE: *//'
}

exec 3< <("in_$1")
while read -r present _ <$generation; do
  while [[ $drawn_in != "$present" ]]; do read -r drawn_in values <&3 || exit 1; done
  echo "$values"
  read -r _ || exit
done
