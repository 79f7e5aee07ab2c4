#include "inspect/threads.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <unistd.h>

#include <thread>

#include "base/deadline.h"
#include "base/io/file.h"
#include "base/text/text.h"

namespace unclone::inspect {
namespace {

/// A thread is counted as frozen a moment before it leaves its processor, and there is no event
/// for that. Nor can one wait for a trap without the risk of taking a child's exit status.
constexpr auto kMomentToLeave = 50us;

std::string about_thread(pid_t thread, std::string_view file) {
  return read_file(fmt::format("/proc/{0}/task/{0}/{1}", thread, file)).value_or("");
}

char state_of(pid_t thread) {
  const std::string line = about_thread(thread, "stat");
  const std::size_t name_end = line.rfind(") ");
  return name_end == std::string::npos ? 'X' : line[name_end + 2];
}

bool is_in_paused_group(pid_t thread) {
  const std::string groups = about_thread(thread, "cgroup");
  // The agent sees "0::/workload/a/b" where the workload has /sys/fs/cgroup/a/b.
  constexpr std::string_view kWorkload = "0::/workload/";
  const std::size_t start = groups.find(kWorkload);
  if (start == std::string::npos) return false;
  Path group = "/sys/fs/cgroup";
  for (const std::string_view name :
       split(trim(std::string_view(groups).substr(start + kWorkload.size())), '/')) {
    group /= name;
    if (read_file(group / "cgroup.freeze").value_or("").starts_with('1')) return true;
  }
  return false;
}

bool is_random_device(pid_t thread, std::uint64_t descriptor) {
  std::error_code none;
  const Path link = fmt::format("/proc/{0}/task/{0}/fd/{1}", thread, descriptor);
  return std::filesystem::read_symlink(link, none).native().ends_with("/dev/urandom");
}

std::optional<user_regs_struct> registers_of(pid_t thread) {
  user_regs_struct registers{};
  if (::ptrace(PTRACE_GETREGS, thread, nullptr, &registers) != 0) return std::nullopt;
  return registers;
}

/// glibc tells the kernel of a list that lies in the thread's control block, whose first and third
/// words point to the block itself.
std::optional<std::uint64_t> pointer_by_robust_list(pid_t thread, const MemoryReader& read) {
  constexpr std::uint64_t kListInBlock = 0x2e0;
  std::uint64_t list = 0;
  std::size_t size = 0;
  if (::syscall(SYS_get_robust_list, thread, &list, &size) != 0) return std::nullopt;
  const std::uint64_t block = list - kListInBlock;
  const auto words = read_value<std::array<std::uint64_t, 3>>(read, block);
  if (!words || words->front() != block || words->back() != block) return std::nullopt;
  return block;
}

}  // namespace

std::vector<pid_t> threads_of(pid_t pid) {
  std::vector<pid_t> threads;
  for (const std::string& name :
       list_folder(fmt::format("/proc/{}/task", pid)).value_or(std::vector<std::string>())) {
    const pid_t thread = parse_number<pid_t>(name).value_or(pid);
    // The first one is listed until all have ended.
    if (thread != pid || state_of(thread) != 'Z') threads.push_back(thread);
  }
  return threads;
}

pid_t own_id_of(pid_t thread) {
  const std::string status = about_thread(thread, "status");
  for (const std::string_view line : split(status, '\n')) {
    if (line.starts_with("NSpid:"))
      return parse_number<pid_t>(split(line, '\t').back()).value_or(0);
  }
  return thread;
}

bool is_stopped(pid_t thread) {
  const char state = state_of(thread);
  return state == 'T' || state == 't' || is_in_paused_group(thread);
}

bool waits_in_kernel(pid_t thread) {
  return state_of(thread) == 'D';
}

std::chrono::nanoseconds time_run_by(pid_t thread) {
  const std::string line = about_thread(thread, "schedstat");
  return std::chrono::nanoseconds(
      parse_number<std::int64_t>(line.substr(0, line.find(' '))).value_or(0));
}

std::optional<Standstill> standstill_of(pid_t thread) {
  std::string line = about_thread(thread, "syscall");
  for (const Deadline deadline = 100ms; line.starts_with("running") && !deadline.passed();) {
    std::this_thread::sleep_for(kMomentToLeave);
    line = about_thread(thread, "syscall");
  }
  // "number [six arguments] 0xstack 0xinstruction"
  const std::vector<std::string_view> words = split(trim(line), ' ');
  if (words.size() < 3) return std::nullopt;
  const auto address = [](std::string_view word) {
    return parse_number<std::uint64_t>(word.substr(word.find('x') + 1), 16).value_or(0);
  };
  long call = parse_number<long>(words.front()).value_or(-1);
  // Rust's crates cannot look up getrandom in a static program, and take their seeds this way.
  if (call == SYS_read && is_random_device(thread, address(words[1]))) call = SYS_getrandom;
  return Standstill{call, address(words[words.size() - 2]), address(words.back())};
}

std::optional<std::uint64_t> thread_pointer_of(pid_t thread, const MemoryReader& read) {
  if (const auto pointer = pointer_by_robust_list(thread, read)) return pointer;
  const HeldThread held(thread);
  const std::optional<user_regs_struct> registers = registers_of(thread);
  if (!registers) return std::nullopt;
  return registers->fs_base;
}

HeldThread::HeldThread(pid_t thread) {
  // One that cannot be woken would trap at some later time, with nobody to let it go.
  if (waits_in_kernel(thread) || !interrupt(thread)) return;
  const Deadline deadline = 10s;
  while (!registers_of(thread) && !deadline.passed()) {
    if (const char state = state_of(thread); state == 'Z' || state == 'X') return;
    std::this_thread::sleep_for(kMomentToLeave);
  }
}

HeldThread::HeldThread(pid_t thread, OnReturn /*tag*/) {
  interrupt(thread);
}

bool HeldThread::interrupt(pid_t thread) {
  if (::ptrace(PTRACE_SEIZE, thread, nullptr, nullptr) != 0) return false;
  thread_ = thread;
  ::ptrace(PTRACE_INTERRUPT, thread, nullptr, nullptr);
  return true;
}

HeldThread::~HeldThread() {
  if (thread_ != 0) ::ptrace(PTRACE_DETACH, thread_, nullptr, nullptr);
}

}  // namespace unclone::inspect
