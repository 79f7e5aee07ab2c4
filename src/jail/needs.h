// All that a confined program may use.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/result.h"

namespace unclone::jail {

class Gate;

/// In the folder that a program works in, if it makes sockets.
inline constexpr const char* kSocketFolder = "sockets";
/// A folder in memory, for Freedom::root_inside.
inline constexpr const char* kScratchFolder = "/unclone-scratch";

struct Limits {
  /// In thousandths of a core.
  std::uint64_t cpu = 1000;
  std::uint64_t memory = 0;
  /// This holds even without cgroups, but a VMM maps far more than it uses.
  std::uint64_t address_space = UINT64_MAX;
  std::uint64_t threads = 1;
  /// The largest offset at which it may write, in any file.
  std::uint64_t file_size = 0;
};

enum class Network : std::uint8_t {
  none,   ///< An empty namespace.
  given,  ///< Needs::name_space. It can make no socket that reaches it.
  host,   ///< This process's own, with IPv4 and IPv6 sockets.
};

enum class Freedom : std::uint8_t {
  one_process,
  /// It may start processes, and make, remove and run files in its writable folders.
  tool,
  /// A tool that is root in a user namespace with 65,536 IDs.
  root_inside,
};

/// Each file appears in the cell under its own path, which must be absolute.
struct Needs {
  /// It works in a read-only folder of the same path, which shows only the files listed here.
  Path folder;
  /// The program, its libraries and its data, as files or folders. Those that are missing are left
  /// out. It can read a file that only we can.
  std::vector<Path> installed;
  /// These are made readable by all, so they must lie in private folders.
  std::vector<Path> readable;
  /// These are given to the cell's user, with all that is in them.
  std::vector<Path> writable;
  /// Symbolic links in its folder, by their names.
  std::map<std::string, Path> links;
  /// Besides /dev/null and /dev/urandom.
  std::vector<Path> devices;
  Network network = Network::none;
  int name_space = -1;
  Limits limits;
  /// It may listen on Unix sockets in kSocketFolder, and connect to none. That folder is in memory
  /// and has room for nothing else. Only root can give it one.
  bool makes_sockets = false;
  /// System calls beyond the usual, with spaces between their names.
  std::string more_calls;
  /// Installed in the process as it starts.
  const Gate* gate = nullptr;
  /// It stops under ptrace once it has executed the program. Its tracer is the I/O thread.
  bool is_traced = false;
  /// It may receive and answer the calls that a seccomp filter of its own holds back.
  bool answers_own_calls = false;
  Freedom freedom = Freedom::one_process;
  /// The reading end of a pipe that it inherits. It gets SIGHUP when the other end is closed.
  int lifeline = -1;
};

/// The program, and the files that the dynamic loader needs for it. It asks the loader, so keep the
/// answer.
Result<std::vector<Path>> files_of_program(const Path& program);
/// This program, and then what it loads.
Result<std::vector<Path>> own_files();

}  // namespace unclone::jail
