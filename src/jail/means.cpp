#include "jail/means.h"

#include <linux/capability.h>
#include <unistd.h>

#include <array>
#include <mutex>

#include "base/io/file.h"
#include "base/process/child.h"
#include "base/process/user_namespace.h"
#include "base/text/kernel_tables.h"
#include "jail/claim.h"
#include "jail/entry.h"
#include "jail/landlock.h"

namespace unclone::jail {
namespace {

/// Those that make a cell, and those that reach its process and files afterwards.
Result<void> check_capabilities() {
  if (::geteuid() != 0) return fail(Fault::denied, "this process is not root");
  constexpr std::array<std::pair<int, const char*>, 10> kNeeded = {
      {{CAP_SYS_ADMIN, "SYS_ADMIN"},
       {CAP_SETUID, "SETUID"},
       {CAP_SETGID, "SETGID"},
       {CAP_SETPCAP, "SETPCAP"},
       {CAP_MKNOD, "MKNOD"},
       {CAP_CHOWN, "CHOWN"},
       {CAP_FOWNER, "FOWNER"},
       {CAP_DAC_OVERRIDE, "DAC_OVERRIDE"},
       {CAP_KILL, "KILL"},
       {CAP_SYS_PTRACE, "SYS_PTRACE"}}};
  const std::uint64_t held =
      number_after(read_file("/proc/self/status").value_or(""), "CapEff:", 16).value_or(UINT64_MAX);
  for (const auto& [number, name] : kNeeded) {
    if (((held >> number) & 1) == 0) return fail(Fault::denied, "this process lacks CAP_{}", name);
  }
  return {};
}

/// With `id`, as root. Without, in a user namespace.
Result<void> rehearse_cell(std::optional<std::uint32_t> id) {
  const Root root = TRY(Root::plan({.folder = "/work", .devices = {"/dev/null"}}, id));
  const OwnIds own_ids;
  const auto enter = [&]() -> const char* {
    const char* failed = id || own_ids.map() ? move_in(root) : "map the user";
    if (failed == nullptr && id) failed = become_user(*id);
    if (failed == nullptr) ::_exit(0);
    // An ID that the user namespace lacks, or a call that the kernel does.
    if (errno == EINVAL || errno == ENOSYS) errno = EPERM;
    return failed;
  };
  const Enclosure enclosure{kNamespaces | (id ? 0 : CLONE_NEWUSER), -1, enter};
  TRY(TRY(Child::spawn({.arguments = {"/proc/self/exe"}, .enclosure = enclosure})).wait(30s));
  return {};
}

Result<void> rehearse_as_root() {
  TRY(check_capabilities());
  TRY(make_folders(kClaims));
  return rehearse_cell(Settings().first_id);
}

Result<void> rehearse_in_user_namespace() {
  TRY(make_network_without_root());
  return rehearse_cell(std::nullopt);
}

Result<Means> find_means() {
  const Result<void> as_root = rehearse_as_root();
  if (as_root) return Means();
  if (as_root.error().fault != Fault::denied) return Failure(as_root.error());
  const Result<void> as_user = rehearse_in_user_namespace();
  if (as_user) return Means{Means::Kind::user_namespace, as_root.error().message};
  if (as_user.error().fault != Fault::denied) return Failure(as_user.error());
  const std::string both =
      fmt::format("{}, and it {}", as_root.error().message, as_user.error().message);
  if (landlock_version() > 0) return Means{Means::Kind::landlock, both};
  return Means{Means::Kind::seccomp_alone, both + "; the kernel has no Landlock"};
}

}  // namespace

Result<Means> Means::of_host() {
  static std::mutex mutex;
  static Result<Means> known = Failure(Error());
  const std::scoped_lock lock(mutex);
  if (!known) known = find_means();
  return known;
}

Result<void> Means::check(const Settings& settings) const {
  if (kind != Kind::seccomp_alone || settings.allow_unconfined) return {};
  return fail(Fault::internal,
              "nothing is started, as a VMM that is taken over could read the master key ({}); run "
              "as root, allow user namespaces, or set allow_unconfined = true",
              obstacles);
}

}  // namespace unclone::jail
