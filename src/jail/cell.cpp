#include "jail/cell.h"

#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/io/file.h"
#include "base/process/user_namespace.h"
#include "base/text/kernel_tables.h"
#include "jail/cgroups.h"
#include "jail/entry.h"
#include "jail/filter.h"
#include "jail/gate.h"
#include "jail/landlock.h"
#include "jail/many_users.h"
#include "jail/means.h"
#include "jail/whereabouts.h"

namespace unclone::jail {
namespace {

constexpr int kClaimDescriptor = 31;

using LastSteps = std::function<const char*()>;

/// The process does this itself, as the signal is sent with the rights of the one who asked for it.
bool watch_lifeline(int pipe) {
  return ::fcntl(pipe, F_SETOWN, ::getpid()) == 0 && ::fcntl(pipe, F_SETSIG, SIGHUP) == 0 &&
         ::fcntl(pipe, F_SETFL, O_ASYNC) == 0;
}

const char* tie_to_owner(const Needs& needs) {
  if (needs.lifeline >= 0 && !watch_lifeline(needs.lifeline)) return "watch a pipe";
  if (needs.gate != nullptr && !needs.gate->install()) return "install a seccomp listener";
  return !needs.is_traced || ::syscall(SYS_ptrace, PTRACE_TRACEME) == 0 ? nullptr : "allow ptrace";
}

/// For a process that sees its real folder.
Result<void> make_links(const Needs& needs) {
  for (const auto& [name, target] : needs.links) {
    if (::symlink(target.c_str(), (needs.folder / name).c_str()) != 0)
      return fail_errno("make the link {}", needs.folder / name);
  }
  return {};
}

std::uint64_t namespaces_for(const Needs& needs) {
  return kNamespaces | (needs.network == Network::none ? CLONE_NEWNET : 0);
}

/// Without root, the way into a network namespace leads through the user namespace that has it.
Result<Child> spawn_on_network(Command& command, const Needs& needs) {
  if (needs.network != Network::given) return Child::spawn(command);
  const Fd owner = lower_owner_of(needs.name_space);
  if (owner) command.enclosure->joined.push_back(owner.get());
  command.enclosure->joined.push_back(needs.name_space);
  return Child::spawn(command);
}

Result<Child> spawn_as_root(Command& command, const Needs& needs, const Settings& settings,
                            const Claim& claim, const LastSteps& last_steps) {
  Cgroups cgroups(claim.cgroup_name(), needs, settings);
  TRY(claim.record(needs.folder, cgroups.folders()));
  TRY(cgroups.create());
  const Root root = TRY(Root::plan(needs, claim.id()));
  Fd users;
  if (needs.freedom == Freedom::root_inside) users = TRY(make_many_users(claim.id(), settings));
  const auto enter = [&]() -> const char* {
    if (!cgroups.join()) return "join the cgroups";
    if (needs.network == Network::given && ::setns(needs.name_space, CLONE_NEWNET) != 0) {
      return "enter the network namespace";
    }
    if (const char* failed = cap_resource(RLIMIT_NPROC, needs.limits.threads)) return failed;
    if (const char* failed = move_in(root)) return failed;
    const char* failed = users ? become_root_inside(users.get()) : become_user(claim.id());
    return failed != nullptr ? failed : last_steps();
  };
  command.descriptors[kClaimDescriptor] = claim.lock().get();
  command.enclosure = {namespaces_for(needs), cgroups.birthplace(), enter};
  return Child::spawn(command);
}

Result<Child> spawn_in_user_namespace(Command& command, const Needs& needs,
                                      const Settings& settings, const LastSteps& last_steps) {
  const Root root = TRY(Root::plan(needs, std::nullopt));
  const OwnIds own_ids;
  Fd users;
  if (needs.freedom == Freedom::root_inside) users = TRY(make_many_users(std::nullopt, settings));
  const auto enter = [&]() -> const char* {
    if (!users && !own_ids.map()) return "map the user";
    const char* failed = move_in(root);
    return failed != nullptr ? failed : last_steps();
  };
  command.enclosure = {namespaces_for(needs) | (users ? 0 : CLONE_NEWUSER), -1, enter};
  if (users) command.enclosure->joined = {users.get()};
  return spawn_on_network(command, needs);
}

Result<Child> spawn_landlocked(Command& command, const Needs& needs, const LastSteps& last_steps) {
  if (needs.freedom == Freedom::root_inside) return fail(Fault::denied, "no cell can have a root");
  TRY(make_links(needs));
  const Fd rules = TRY(make_landlock_rules(needs, command.descriptors));
  command.enclosure = Enclosure{.enter = [&]() -> const char* {
    if (const char* failed = last_steps()) return failed;
    return obey(rules) ? nullptr : "apply Landlock";
  }};
  return spawn_on_network(command, needs);
}

}  // namespace

Result<Cell> Cell::start(Command command, Needs needs, const Settings& settings) {
  const Means means = TRY(Means::of_host());
  TRY(means.check(settings));
  std::error_code error;
  needs.folder = std::filesystem::canonical(needs.folder, error);
  if (error) return system_failure(error.value(), "find the folder of a cell");
  needs.devices.insert(needs.devices.end(), {"/dev/null", "/dev/urandom"});
  command.directory = needs.folder;
  if (command.orphan_signal != 0) command.orphan_signal = SIGKILL;

  // The allow list forbids the last steps of a spawn, so it takes the place of the filter that is
  // installed after them.
  std::vector<sock_filter> own_filter(command.seccomp_filter.size() / sizeof(sock_filter));
  std::ranges::copy(command.seccomp_filter, reinterpret_cast<char*>(own_filter.data()));
  command.seccomp_filter = TRY(system_call_filter(needs));
  const LastSteps last_steps = [&] {
    const char* failed = give_up_powers(needs, own_filter);
    return failed != nullptr ? failed : tie_to_owner(needs);
  };

  if (means.kind == Means::Kind::user_namespace)
    return Cell(std::nullopt, TRY(spawn_in_user_namespace(command, needs, settings, last_steps)));
  if (means.kind != Means::Kind::root)
    return Cell(std::nullopt, TRY(spawn_landlocked(command, needs, last_steps)));
  Claim claim = TRY(Claim::take(settings.first_id));
  Child process = TRY(spawn_as_root(command, needs, settings, claim, last_steps));
  return Cell(std::move(claim), std::move(process));
}

Result<Cell> Cell::start_unconfined(Command command, const Needs& needs) {
  command.directory = needs.folder;
  TRY(make_links(needs));
  if (needs.makes_sockets) TRY(make_folders(needs.folder / kSocketFolder));
  command.enclosure = Enclosure{.enter = [&] { return tie_to_owner(needs); }};
  return Cell(std::nullopt, TRY(spawn_on_network(command, needs)));
}

uid_t Cell::user() const {
  return claim_ ? claim_->id() : ::geteuid();
}

Result<Fd> Cell::socket_folder() const {
  return Fd::open(fmt::format("/proc/{}/cwd/{}", pid(), kSocketFolder), O_PATH | O_DIRECTORY);
}

std::optional<Cell> Cell::adopt(pid_t pid, const Path& folder, const std::function<bool()>& is_it) {
  std::optional<Claim> claim;
  std::optional<Child> process = Child::adopt(pid, [&] {
    const bool is_noted = noted_process(folder) == pid;
    if (!is_noted && working_folder(pid) != folder) return false;
    // A hostile process can change what `is_it` looks at, but not its user.
    const std::string status = read_file(fmt::format("/proc/{}/status", pid)).value_or("");
    const auto user = static_cast<uid_t>(number_after(status, "Uid:").value_or(0));
    if (std::optional<Claim> shared = Claim::adopt(user, folder)) claim.emplace(*std::move(shared));
    return is_noted || claim.has_value() || is_it();
  });
  if (!process) return std::nullopt;
  return Cell(std::move(claim), *std::move(process));
}

}  // namespace unclone::jail
