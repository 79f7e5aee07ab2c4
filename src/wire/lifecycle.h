// The calls that take a guest through capture and restore.
//
// The host calls and the agent answers; the agent never speaks first. Each request names its frame
// kind and its reply. A failure is answered with an Error.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/secret.h"
#include "wire/frame.h"
#include "wire/network.h"

namespace unclone::wire {

/// Raised whenever an agent learns a call or a field. A host speaks every version up to its own.
inline constexpr std::uint32_t kProtocolVersion = 4;

/// The name of the virtio-serial port.
inline constexpr std::string_view kPortName = "unclone.agent";

struct Done {};

struct Welcome {
  std::uint32_t version = 0;
};

/// Starts a conversation. The agent forgets every call and reader of the one before.
/// It answers with the nonce itself, outside any frame, and then a Welcome: the host drops all
/// that comes before the nonce.
struct Hello {
  static constexpr Kind kKind = Kind::hello;
  using Reply = Welcome;

  std::string nonce;
};

/// Why a process is not covered. Only append. Agents of protocol 3 alone give the first four.
enum class Exposure : std::uint8_t {
  unknown,  ///< Nothing is known of the program.
  shell,
  runtime,   ///< There is no hook for its runtime, which the detail names.
  unhooked,  ///< There is one for the runtime that the detail names, but it is not in this process.
  gap,       ///< The detail says why.
  unseen,    ///< The same, for a process that has none of the hooks.
};

/// A process that may hold a generator which no renewal reaches. Stored: fields may only be
/// appended.
struct Uncovered {
  std::int32_t pid = 0;
  /// The name of its file. Its arguments could hold secrets.
  std::string program;
  Exposure exposure = Exposure::unknown;
  std::string detail;
  /// Keys or tokens come from the generator.
  bool is_cryptographic = false;
};

inline constexpr std::size_t kMostUncovered = 100;
inline constexpr std::size_t kLongestDetail = 1000;

struct Quiesced {
  /// At most kMostUncovered, and the cryptographic ones first.
  std::vector<Uncovered> uncovered;
  /// The disk holds all that the frozen workload has written.
  bool flushed = false;
};

/// Does as much of a Quiesce's work as can be done while the workload runs. It only saves time.
struct Prepare {
  static constexpr Kind kKind = Kind::prepare;
  using Reply = Done;

  bool flush = false;
};

inline constexpr std::uint32_t kFirstToPrepare = 4;

/// Readies the guest for a capture. After its reply the agent is silent until it is called again.
struct Quiesce {
  static constexpr Kind kKind = Kind::quiesce;
  using Reply = Quiesced;

  /// False only for the controls of the audit and the benchmark, which capture a running workload.
  bool freeze = true;
  /// For the hooks together, and again for the freeze.
  std::uint32_t timeout_ms = 0;
  /// The guest has had secrets. The agent forgets the commands that have ended and were read to
  /// their end, and clears whatever else may hold a stale copy.
  bool thorough = false;
  /// Writes the page cache to the disk, once the workload is frozen.
  bool flush = false;
};

/// Writes the page cache to the disk, while the workload runs.
struct Flush {
  static constexpr Kind kKind = Kind::flush;
  using Reply = Done;
};

inline constexpr std::uint32_t kFirstToFlush = 4;

struct HostKey {
  /// "ed25519" or "ecdsa", as in the key's file name.
  std::string type;
  Secret private_key;
  std::string public_key;
};

inline constexpr std::array<std::string_view, 2> kHostKeyTypes = {"ed25519", "ecdsa"};

struct Identity {
  std::string machine_id;
  std::string boot_id;
  std::string hostname;
  std::vector<HostKey> host_keys;
  /// Random; the agent fits it to the guest's range of PIDs.
  std::uint32_t pid_choice = 0;
  Addresses addresses;
  /// It is given back to the machine that wrote the disk, so the keys and IDs that its user has put
  /// there stay.
  bool owns_disk = false;
};

/// On the kernel's command line of a guest whose disk is a sandbox's, where the agent finds it as a
/// variable.
inline constexpr const char* kUsedDiskVariable = "unclone_used_disk";
/// Likewise, if the guest's last disk is not a layer of its root, but has the kernel's modules.
inline constexpr const char* kModuleDiskVariable = "unclone_module_disk";

struct Generation {
  /// 128 random bits, in hex.
  std::string value;
  std::uint64_t counter = 0;
};

/// What is done for the processes that were frozen at the capture.
struct Programs {
  /// Statistical generators too, and not only cryptographic ones.
  bool statistical = false;
  /// Kills those that were started as `restartable`.
  bool end_restartable = false;
  /// For those to end.
  std::uint32_t timeout_ms = 0;
};

struct Renewed {
  /// The names of the steps that ran.
  std::vector<std::string> steps;
  /// The renewal is complete only after a RunHooks.
  bool has_hooks = false;
  /// Nor is it complete without a PlaceCertificate.
  bool wants_certificate = false;
};

/// Makes a restored guest a machine of its own. What is absent stays as it was captured.
struct Renewal {
  static constexpr Kind kKind = Kind::renew;
  using Reply = Renewed;

  std::optional<Secret> entropy;
  /// Nanoseconds since 1970, when the host sent this.
  std::optional<std::int64_t> wall_clock;
  std::optional<Identity> identity;
  std::optional<Secret> fast_open_key;
  std::optional<Generation> generation;
  std::optional<Programs> programs;
  /// Present in a restored guest, whose connections to other machines are its parent's.
  std::optional<Done> reset_connections;
};

/// Runs the users' after-restore hooks. It is a call of its own, so that the host can open the
/// guest's network for them.
struct RunHooks {
  static constexpr Kind kKind = Kind::run_hooks;
  using Reply = Done;
  /// Their UNCLONE_RESTORE.
  std::string restore;
  /// For all together.
  std::uint32_t timeout_ms = 0;
};

/// Hands the guest to its user: the workload thaws.
struct Claim {
  static constexpr Kind kKind = Kind::claim;
  using Reply = Done;

  /// A renewal is the first thing a restored guest hears, and it hears it slowly. This later
  /// reading arrives sooner after it was taken.
  std::optional<std::int64_t> wall_clock;
  /// "NAME=value" entries that every later command gets.
  std::vector<std::string> environment;
  /// False to do the rest, and leave the workload frozen.
  bool thaw = true;
};

/// Ends a build: kills the workload, removes kPerMachineFiles and flushes the disk.
struct Scrub {
  static constexpr Kind kKind = Kind::scrub;
  using Reply = Done;
};

/// Shell patterns for the files that no image may hold, because all its users would share them.
inline constexpr std::array<std::string_view, 8> kPerMachineFiles = {
    "/var/lib/systemd/random-seed", "/var/lib/systemd/credential.secret",
    "/var/lib/urandom/random-seed", "/var/lib/random-seed",
    "/etc/ssh/ssh_host_*key*",      "/etc/machine-id",
    "/var/lib/dbus/machine-id",     "/etc/hostname",
};

}  // namespace unclone::wire
