"""Short programs in Ruby, Perl, PHP and bash. Each prints a draw, and one more for each line."""

import shlex

RUBY = "$stdout.sync = true; begin puts %s end while $stdin.gets"
RUBY_RAND = RUBY % "[rand, Random.rand(2**64), [*1..99].sample(9)].join(' ')"
RUBY_OBJECT = RUBY % "own.rand"
PERL = '$| = 1; do { print rand(), "\\n" } while <STDIN>'
PHP = 'do { echo mt_rand(), rand(), array_rand(range(0, 99)), "\\n"; } while (fgets(STDIN));'
BASH = "while echo $RANDOM $RANDOM $RANDOM $RANDOM; do read -r || break; done"


def ruby(text):
    return f"ruby --disable-gems -W0 -e {shlex.quote(text)}"


def perl(text):
    return f"perl -e {shlex.quote(text)}"


def php(text):
    return f"php -n -r {shlex.quote(text)}"


def bash(text):
    return f"bash -c {shlex.quote(text)}"


# The system has chosen their seeds.
UNSEEDED = {
    "ruby_seeded_anew": ruby(f"srand(7); srand; {RUBY_RAND}"),
    "ruby_seed_put_back": ruby(f"rand; srand(srand(7)); {RUBY_RAND}"),
    "ruby_child": ruby(f"srand(7); exit if fork && Process.wait; {RUBY_RAND}"),
    "ruby_ractor": ruby(
        f"srand(7); r = Ractor.new {{ {RUBY_RAND} }}; r.respond_to?(:join) ? r.join : r.take"
    ),
    "ruby_object_among_garbage": ruby(
        f"own = Class.new(Random).new; 500.times {{ Random.new }}; GC.compact; {RUBY_OBJECT}"
    ),
    "perl_seeded_anew": perl(f"srand(7); srand; {PERL}"),
    "perl_child": perl(f"rand; exit if fork && wait; {PERL}"),
    "perl_thread": perl(
        f"use threads; srand(7); async {{ rand }}->join for 1..3; async {{ {PERL} }}->join"
    ),
    "perl_only_shuffles": perl(
        "use List::Util 'shuffle'; " + PERL.replace("rand()", "shuffle('a'..'z')")
    ),
    "php_seeded_anew": php(f"mt_srand(7); mt_srand(); {PHP}"),
    "php_seed_refused": php(f"mt_rand(); try {{ mt_srand([]); }} catch (Error) {{}} {PHP}"),
    "bash_named_sh": bash(f"exec -a sh {bash(BASH)}"),
    "bash_subshell": bash(f"RANDOM=7; ({BASH}); true"),
}

SEEDED = {
    "ruby_srand": ruby(f"rand; srand(7); {RUBY_RAND}"),
    "ruby_srand_large": ruby(f"srand(3**80); {RUBY_RAND}"),
    "ruby_object": ruby(f"own = Random.new(7); {RUBY_OBJECT}"),
    "ruby_object_large": ruby(f"own = Random.new(3**80); {RUBY_OBJECT}"),
    "perl_srand": perl(f"rand; srand(7); {PERL}"),
    "perl_thread_srand": perl(f"use threads; rand; async {{ srand(7); {PERL} }}->join"),
    "php_mt_srand": php(f"mt_rand(); mt_srand(7); random_int(1, 6); {PHP}"),
    "php_srand": php(f"srand(7); {PHP}"),
    "bash_assigned": bash(f": $RANDOM; RANDOM=7; (: $RANDOM); {BASH}"),
    "bash_subshell_assigned": bash(f"(RANDOM=7; {BASH}); true"),
}

# It spends its time setting a seed, and prints how many of the sequences began wrongly.
RUBY_SEEDING = ruby(
    """$stdout.sync = true
    right, wrong = Random.new(3**80).rand, 0
    loop do
      puts wrong
      until IO.select([$stdin], nil, nil, 0)
        100.times { wrong += 1 if Random.new(3**80).rand != right }
      end
      $stdin.gets or break
    end"""
)
