#include "audit/probe.h"

#include <algorithm>

#include "base/names.h"
#include "base/text/text.h"

namespace unclone::audit {
namespace {

constexpr std::size_t kMostUsersProbes = 64;

std::vector<Probe> list_probes() {
  using enum Nature;
  using enum Source;
  constexpr bool kOptional = true;
  constexpr std::string_view kKernel = "The kernel and the machine";
  constexpr std::string_view kNetwork = "The network";
  constexpr std::string_view kPython = "Python";
  constexpr std::string_view kNode = "Node";
  constexpr std::string_view kJava = "Java";
  constexpr std::string_view kCrypto = "OpenSSL and TLS";
  constexpr std::string_view kCost = "What duplicates cost";
  constexpr std::string_view kOthers = "Every other program";
  constexpr std::string_view kFixed = "What no restore can change";
  return {
      {"getrandom", kKernel, native, secret, "16 bytes from the system call"},
      {"urandom", kKernel, native, secret, "16 bytes from /dev/urandom"},
      {"kernel_uuid", kKernel, native, secret, "/proc/sys/kernel/random/uuid"},
      {"boot_id", kKernel, native, identity, "/proc/sys/kernel/random/boot_id"},
      {"machine_id", kKernel, native, identity, "systemd's and D-Bus's machine ID"},
      {"hostname", kKernel, native, identity, "The name that uname gives"},
      {"ssh_host_key", kKernel, native, identity, "The key that a running sshd presents"},
      {"next_pid", kKernel, native, identity, "The PID of a new process"},
      {"wall_clock", kKernel, native, Nature::clock, "The worst clone's distance from the host"},
      {"window", kKernel, native, window, "Draws after the capture that a sibling made too"},

      {"mac_address", kNetwork, native, identity, "The network device's"},
      {"ip_address", kNetwork, native, identity, "The source of a new connection"},
      {"ipv6_address", kNetwork, native, identity, "The same, for IPv6"},
      {"open_connections", kNetwork, native, secret,
       "The session of a client that keeps its connection until it fails"},
      {"tcp_sequence", kNetwork, native, identity,
       "First sequence numbers from its own address, less their clock"},

      {"python_random", kPython, python, statistical, "random.randbytes"},
      {"python_random_object", kPython, python, statistical, "A random.Random of its own"},
      {"python_gauss", kPython, python, statistical, "The second of a pair from random.gauss"},
      {"numpy_random", kPython, python, statistical, "numpy's global generator"},
      {"numpy_generator", kPython, python, statistical, "A Generator from default_rng()"},

      {"node_math_random", kNode, node, statistical, "Math.random"},
      {"node_crypto", kNode, node, secret, "crypto.randomBytes"},
      {"node_uuid", kNode, node, secret, "crypto.randomUUID, which draws ahead"},
      {"node_random_int", kNode, node, secret, "crypto.randomInt, which draws ahead"},
      {"node_web_crypto", kNode, node, secret, "Web Crypto's randomUUID"},
      {"node_worker_math", kNode, node, statistical, "Math.random in a worker"},
      {"node_worker_uuid", kNode, node, secret, "crypto.randomUUID in a worker"},

      {"java_secure_random", kJava, java, secret, "SecureRandom", kOptional},
      {"java_uuid", kJava, java, secret, "UUID.randomUUID", kOptional},
      {"java_math_random", kJava, java, statistical, "Math.random", kOptional},
      {"java_thread_local_random", kJava, java, statistical, "ThreadLocalRandom", kOptional},
      {"java_random", kJava, java, statistical, "A java.util.Random with no seed", kOptional},

      {"openssl_rand", kCrypto, python, secret, "RAND_bytes in the system's libcrypto"},
      {"cryptography_key", kCrypto, python, secret, "A new key from Python's cryptography package",
       kOptional},
      {"tls_ticket_key", kCrypto, node, secret, "The name of a Node server's ticket key"},
      {"tls_ticket_python", kCrypto, python, secret, "The key's name in a Python server's ticket"},
      {"tls_ticket_libssl", kCrypto, python, secret, "The key's name in openssl s_server's ticket"},

      {"tls_server_random", kCost, python, secret, "The random in a ServerHello"},
      {"tls_ephemeral_key", kCost, python, secret,
       "A server's key share. Shared, it opens every sibling's session"},
      {"ecdsa_nonce", kCost, node, secret,
       "The r of a signature of one message. OpenSSL hashes the message into the nonce"},
      {"aes_gcm_nonce", kCost, node, secret,
       "A random nonce under one key. Shared, it gives away plaintext and allows forgery"},

      {"generation", kOthers, native, secret, "/run/unclone/generation, through a mapping"},
      {"wipe_on_fork", kOthers, native, secret, "A key in memory marked MADV_WIPEONFORK"},
      {"registered_memory", kOthers, native, secret, "A key registered through unclone.h"},
      {"after_restore_hook", kOthers, native, secret, "A value that a hook wrote"},
      {"restarted_process", kOthers, native, secret, "A value in a shell with on_clone = restart"},

      {"aslr", kFixed, native, inherent, "The address of a running process's vDSO"},
      {"kaslr", kFixed, native, inherent, "The address of the kernel"},
      {"tcp_secret", kFixed, native, inherent,
       "The key behind sequence numbers, as loopback's show it"},
      {"existing_pids", kFixed, native, inherent, "The PID of a running process"},
      {"monotonic_clock", kFixed, native, inherent, "Its reading at the capture, and its jump"},
  };
}

Nature nature_of(const image::Family::Probe& probe) {
  if (probe.nature == image::Family::Nature::statistical) return Nature::statistical;
  return probe.nature == image::Family::Nature::identity ? Nature::identity : Nature::secret;
}

Result<Probe> parse_users_probe(std::string_view entry) {
  const std::size_t equals = entry.find('=');
  if (equals == std::string_view::npos || trim(entry.substr(equals + 1)).empty()) {
    return fail(Fault::invalid, "a probe is given as NAME=COMMAND");
  }
  const std::string name(entry.substr(0, equals));
  TRY(check_name("a probe", name));
  return Probe{name, "Your own probes", Source::command, Nature::secret,
               std::string(entry.substr(equals + 1))};
}

}  // namespace

std::span<const Probe> built_in_probes() {
  static const std::vector<Probe> kProbes = list_probes();
  return kProbes;
}

std::vector<Probe> probes_with(std::span<const image::Family> families) {
  const auto fixed = std::ranges::find(built_in_probes(), Nature::inherent, &Probe::nature);
  std::vector<Probe> probes(built_in_probes().begin(), fixed);
  for (const image::Family& family : families) {
    for (const image::Family::Probe& probe : family.probes) {
      probes.push_back({.name = std::string(probe.name),
                        .topic = family.topic,
                        .source = Source::family,
                        .nature = nature_of(probe),
                        .about = std::string(probe.about),
                        .is_optional = true});
    }
  }
  probes.insert(probes.end(), fixed, built_in_probes().end());
  return probes;
}

Result<std::vector<Probe>> parse_users_probes(std::span<const std::string> entries,
                                              std::span<const Probe> others) {
  if (entries.size() > kMostUsersProbes) {
    return fail(Fault::invalid, "at most {} probes can be given", kMostUsersProbes);
  }
  std::vector<Probe> probes;
  for (const std::string& entry : entries) {
    Probe probe = TRY(parse_users_probe(entry));
    if (std::ranges::count(others, probe.name, &Probe::name) != 0 ||
        std::ranges::count(probes, probe.name, &Probe::name) != 0) {
      return fail(Fault::invalid, "there is already a probe {}", probe.name);
    }
    probes.push_back(std::move(probe));
  }
  return probes;
}

}  // namespace unclone::audit
