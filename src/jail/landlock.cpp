#include "jail/landlock.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <linux/magic.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>

namespace unclone::jail {
namespace {

// Newer than the headers that this must build with.
constexpr std::uint64_t kMoveBetweenFolders = 1U << 13;
constexpr int kVersionWithMoves = 2;
constexpr std::uint64_t kTruncate = 1U << 14;
constexpr int kVersionWithTruncate = 3;
constexpr std::uint64_t kSocketsAndSignals = 3;
constexpr int kVersionWithScopes = 6;

struct Handled {
  std::uint64_t files = 0;
  std::uint64_t network = 0;
  std::uint64_t scopes = 0;
};

Result<void> add_rule(const Fd& rules, int file, std::uint64_t access) {
  const landlock_path_beneath_attr rule{access, file};
  if (::syscall(SYS_landlock_add_rule, rules.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) != 0) {
    return fail_errno("add a Landlock rule");
  }
  return {};
}

Result<void> add_rules(const Fd& rules, const std::vector<Path>& paths, std::uint64_t to_file,
                       std::uint64_t to_folder = 0) {
  for (const Path& path : paths) {
    const Result<Fd> file = Fd::open(path, O_PATH);
    if (file) {
      std::error_code ignored;
      const bool is_folder = std::filesystem::is_directory(path, ignored);
      TRY(add_rule(rules, file->get(), to_file | (is_folder ? to_folder : 0)));
    } else if (file.error().fault != Fault::not_found) {
      return Failure(file.error());
    }
  }
  return {};
}

}  // namespace

int landlock_version() {
  const long version =
      ::syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  return std::max(0, static_cast<int>(version));
}

Result<Fd> make_landlock_rules(const Needs& needs, const std::map<int, int>& inherited) {
  const int version = landlock_version();
  if (version == 0) return Fd();
  constexpr std::uint64_t kRead = LANDLOCK_ACCESS_FS_READ_FILE;
  const std::uint64_t truncate = version >= kVersionWithTruncate ? kTruncate : 0;
  const std::uint64_t change = kRead | LANDLOCK_ACCESS_FS_WRITE_FILE | truncate;
  const std::uint64_t move = version >= kVersionWithMoves ? kMoveBetweenFolders : 0;
  const Handled handled{.files = ((LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1) | move | truncate,
                        .scopes = version >= kVersionWithScopes ? kSocketsAndSignals : 0};
  Fd rules(static_cast<int>(::syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0)));
  if (!rules) return fail_errno("make Landlock rules");
  TRY(add_rules(rules, needs.installed, kRead | LANDLOCK_ACCESS_FS_EXECUTE,
                LANDLOCK_ACCESS_FS_READ_DIR));
  TRY(add_rules(rules, needs.readable, kRead));
  TRY(add_rules(rules, needs.writable, change, handled.files));
  // A tool lists the folders of its settings, of which it is given only some files.
  if (needs.freedom != Freedom::one_process)
    TRY(add_rules(rules, {"/etc"}, 0, LANDLOCK_ACCESS_FS_READ_DIR));
  TRY(add_rules(rules, needs.devices, change));
  // Memory files need no rule. A streamed one does, and refuses changes by itself. So does a served
  // disk, which is there to be changed.
  for (const auto& [number, file] : inherited) {
    struct statfs system{};
    if (::fstatfs(file, &system) == 0 && system.f_type == FUSE_SUPER_MAGIC &&
        (::fcntl(file, F_GETFL) & O_ACCMODE) == O_RDONLY) {
      TRY(add_rule(rules, file, change));
    }
  }
  return rules;
}

bool obey(const Fd& rules) {
  return !rules || ::syscall(SYS_landlock_restrict_self, rules.get(), 0) == 0;
}

}  // namespace unclone::jail
