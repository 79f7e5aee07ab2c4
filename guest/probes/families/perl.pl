# The audit's probes for Perl.
use strict;
use warnings;
use List::Util qw(shuffle);

$| = 1;
do {
    print "perl_rand=", rand(), "\tperl_shuffle=", shuffle("a" .. "z"), "\n";
} while (<STDIN>);
