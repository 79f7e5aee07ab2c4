# The audit's probes for Ruby.
require "securerandom"

$stdout.sync = true
own = Random.new
loop do
  puts ["ruby_rand=#{rand(2**64)}",
        "ruby_shuffle=#{[*'a'..'z'].shuffle.join}",
        "ruby_random_object=#{own.rand(2**64)}",
        "ruby_secure_random=#{SecureRandom.hex}"].join("\t")
  break unless $stdin.gets
end
