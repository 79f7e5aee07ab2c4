#include "renew/census.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/io/file.h"
#include "base/text/text.h"
#include "finders/finders.h"
#include "inspect/registrations.h"
#include "renew/coverage.h"

namespace unclone::renew {
namespace {

/// Kernel threads and zombies run no program.
std::optional<UserProcess> through_thread(pid_t pid, const std::string& thread) {
  std::error_code none;
  Path program = std::filesystem::read_symlink("/proc/" + thread + "/exe", none);
  if (none) return std::nullopt;
  return UserProcess{pid, parse_number<pid_t>(thread).value_or(pid), std::move(program)};
}

std::optional<UserProcess> find_process(pid_t pid, const std::string& name) {
  if (std::optional<UserProcess> process = through_thread(pid, name)) return process;
  // The folder has two links, and one for each thread.
  const std::string threads = "/proc/" + name + "/task";
  struct stat status{};
  if (::stat(threads.c_str(), &status) != 0 || status.st_nlink <= 3) return std::nullopt;
  for (const std::string& thread : list_folder(threads).value_or(std::vector<std::string>())) {
    if (std::optional<UserProcess> process = through_thread(pid, thread)) return process;
  }
  return std::nullopt;
}

/// A command that the agent has forked, and that has not yet become its program.
bool is_about_to_start(const UserProcess& process) {
  std::error_code gone;
  return std::filesystem::equivalent(fmt::format("/proc/{}/exe", process.live_thread),
                                     "/proc/self/exe", gone);
}

}  // namespace

Result<Census> take_census() {
  Census census;
  const pid_t agent = ::getpid();
  for (const std::string& name : TRY(list_folder("/proc"))) {
    const std::optional<pid_t> pid = parse_number<pid_t>(name);
    if (!pid || *pid == agent) continue;
    if (auto process = find_process(*pid, name)) census.push_back(*std::move(process));
  }
  return census;
}

void look_inside(UserProcess& process, const inspect::Devices& served) {
  const auto frozen =
      inspect::FrozenProcess::open(process.pid, process.live_thread, process.program, served);
  if (!frozen) {
    process.uncovered = {process.pid, process.program.filename(), wire::Exposure::gap,
                         "its mappings cannot be read"};
    return;
  }
  inspect::Generators generators = inspect::read_registrations(*frozen);
  finders::find_generators(*frozen, generators);
  if (!is_about_to_start(process)) process.uncovered = classify(*frozen, generators);
  process.ranges = std::move(generators.ranges);
  process.busy = std::move(generators.busy);
}

}  // namespace unclone::renew
