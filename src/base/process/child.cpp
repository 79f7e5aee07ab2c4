#include "base/process/child.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <sanitizer/asan_interface.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/io/file.h"
#include "base/io/wait.h"
#include "base/process/environment.h"
#include "base/process/parent_thread.h"
#include "base/process/time_slice.h"
#include "base/text/kernel_tables.h"
#include "base/text/text.h"

#ifdef UNCLONE_THREAD_SANITIZER
#include <sanitizer/linux_syscall_hooks.h>
#endif

namespace unclone {
namespace {

/// All that the child needs, made beforehand: between vfork and exec it may not allocate.
struct Launch {
  const Command& command;
  Path program;
  std::vector<char*> arguments;
  std::vector<char*> environment;
  /// Our side is a copy above every number that the child is to have, so none is overwritten.
  std::vector<std::pair<int, Fd>> descriptors;
  /// A child in a PID namespace of its own cannot ask who its parent is.
  Fd parent;
  const char* volatile failed_step = nullptr;
  volatile int error_number = 0;
};

bool install_filter(const std::string& filter) {
  if (filter.empty()) return true;
  const sock_fprog program{static_cast<unsigned short>(filter.size() / sizeof(sock_filter)),
                           // NOLINTNEXTLINE(*-const-cast): the kernel only reads it
                           reinterpret_cast<sock_filter*>(const_cast<char*>(filter.data()))};
  return ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

Fd pin(pid_t pid) {
  return Fd(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0)));
}

bool signal_pinned(const Fd& pidfd, int number) {
  return ::syscall(SYS_pidfd_send_signal, pidfd.get(), number, nullptr, 0) == 0;
}

/// Not cut short by a stop signal: this is the clean-up that one leads to.
void wait_for_end(const Fd& pidfd, Deadline deadline) {
  pollfd ended{pidfd.get(), POLLIN, 0};
  while (::poll(&ended, 1, deadline.poll_timeout()) < 0 && errno == EINTR) {
  }
}

[[noreturn]] void give_up(Launch& launch) {
  launch.error_number = errno;
  ::_exit(127);
}

[[noreturn]] void become(Launch& launch) {
  struct sigaction by_default{};
  for (int number = 1; number < NSIG; ++number) ::sigaction(number, &by_default, nullptr);
  const sigset_t none{};
  ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
  ::setsid();
  ask_for_time_slice(kUsualSlice);
  if (const auto& enclosure = launch.command.enclosure; enclosure && enclosure->enter) {
    launch.failed_step = enclosure->enter();
    if (launch.failed_step != nullptr) give_up(launch);
  }
  // Only now, as a change of user clears it.
  ::prctl(PR_SET_PDEATHSIG, launch.command.orphan_signal);
  // Yama lets only ancestors read a process's memory, and its next owner will not be one.
  if (launch.command.orphan_signal == 0) ::prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  pollfd parent_ended{launch.parent.get(), POLLIN, 0};
  bool ready = ::poll(&parent_ended, 1, 0) == 0;
  ::close_range(0, ~0U, CLOSE_RANGE_CLOEXEC);
  for (const auto& [number, ours] : launch.descriptors) {
    ready = ready && ::dup2(ours.get(), number) >= 0;
  }
  const Path& directory = launch.command.directory;
  if (ready && (directory.empty() || ::chdir(directory.c_str()) == 0) &&
      install_filter(launch.command.seccomp_filter)) {
    ::execve(launch.program.c_str(), launch.arguments.data(), launch.environment.data());
  }
  give_up(launch);
}

/// vfork with the options of clone3, for which libc has no wrapper. The child borrows the stack
/// below this frame, so `body` must never return.
template <class Argument>
long clone_in_our_memory(void (*body)(Argument&), Argument& argument, clone_args options) {
  options.flags |= CLONE_VM | CLONE_VFORK;
  long result = SYS_clone3;
  // NOLINTNEXTLINE(hicpp-no-assembler)
  asm volatile(
      "syscall\n"
      "test %%rax, %%rax\n"
      "jnz 1f\n"
      "sub $256, %%rsp\n"  // Past the red zone.
      "and $-16, %%rsp\n"
      "mov %%rbx, %%rdi\n"
      "call *%%rdx\n"
      "1:"
      : "+a"(result)
      : "D"(&options), "S"(sizeof options), "d"(body), "b"(&argument)
      : "rcx", "r11", "cc", "memory");
  // The child's frames never returned, so the sanitizer still has them marked.
  [[maybe_unused]] constexpr std::size_t kBorrowedStack = std::size_t{64} << 10;
  ASAN_UNPOISON_MEMORY_REGION(static_cast<char*>(__builtin_frame_address(0)) - kBorrowedStack,
                              kBorrowedStack);
  return result;
}

#ifdef UNCLONE_THREAD_SANITIZER
/// A child in our memory would change this sanitizer's tables of signals and descriptors, so it
/// gets a copy. It then cannot say which step failed.
long clone_to_become(Launch& launch, clone_args options) {
  options.flags |= CLONE_VFORK;
  __sanitizer_syscall_pre_fork();
  const long pid = ::syscall(SYS_clone3, &options, sizeof options);
  const long result = pid < 0 ? -errno : pid;
  __sanitizer_syscall_post_fork(result);
  if (pid == 0) become(launch);
  return result;
}
#else
long clone_to_become(Launch& launch, clone_args options) {
  return clone_in_our_memory(&become, launch, options);
}
#endif

pid_t start_enclosed(Launch& launch, const Enclosure& enclosure, clone_args options) {
  options.flags |= enclosure.namespaces;
  if (enclosure.cgroup >= 0) {
    options.flags |= CLONE_INTO_CGROUP;
    options.cgroup = enclosure.cgroup;
  }
  const long result = clone_to_become(launch, options);
  if (result >= 0) return static_cast<pid_t>(result);
  errno = static_cast<int>(-result);
  return -1;
}

/// Sets errno if it returns -1.
pid_t start(Launch& launch) {
  const std::optional<Enclosure>& enclosure = launch.command.enclosure;
  if (enclosure && !enclosure->joined.empty()) {
    return call_apart(0, [&] {
      const auto join = [](int name_space) { return ::setns(name_space, 0) == 0; };
      if (!std::ranges::all_of(enclosure->joined, join)) return -1;
      return start_enclosed(launch, *enclosure, {.flags = CLONE_PARENT});
    });
  }
  if (enclosure && (enclosure->namespaces != 0 || enclosure->cgroup >= 0)) {
    return start_enclosed(launch, *enclosure, {.exit_signal = SIGCHLD});
  }
  // Unlike fork, vfork costs nothing for the memory images that this process has mapped.
  const pid_t pid = ::vfork();   // NOLINT(*vfork,*unsafe-functions,cert-msc*)
  if (pid == 0) become(launch);  // NOLINT(*Vfork)
  return pid;
}

struct Errand {
  const std::function<int()>* calls;
  int result = -1;
  /// As it is if the process is killed.
  int error_number = EINTR;
};

void run_errand(Errand& errand) {
  errand.result = (*errand.calls)();
  errand.error_number = errno;
  ::syscall(SYS_exit, 0);  // A sanitizer would take _exit for the end of the whole program.
}

Result<std::vector<std::pair<int, Fd>>> stage_descriptors(std::map<int, int> wanted) {
  const Fd null = TRY(Fd::open("/dev/null", O_RDWR));
  for (const int standard : {0, 1, 2}) wanted.try_emplace(standard, null.get());
  std::vector<std::pair<int, Fd>> staged;
  for (const auto& [number, ours] : wanted) {
    Fd copy(::fcntl(ours, F_DUPFD_CLOEXEC, wanted.rbegin()->first + 1));
    if (!copy) return fail_errno("copy a descriptor");
    staged.emplace_back(number, std::move(copy));
  }
  return staged;
}

}  // namespace

Result<Child> Child::spawn(const Command& command) {
  const std::string& name = command.arguments.front();
  const std::optional<Path> program = find_program(name);
  if (!program) return fail(Fault::internal, "{} is not installed; run 'unclone doctor'", name);

  std::vector<std::string> arguments = command.arguments;
  std::vector<std::string> environment =
      command.enclosure ? command.environment : overlay(own_environment(), command.environment);
  Launch launch{command,
                *program,
                to_pointers(arguments),
                to_pointers(environment),
                TRY(stage_descriptors(command.descriptors)),
                pin(::getpid())};
  ParentThread& parent = ParentThread::least_busy();
  pid_t pid = -1;
  parent.run([&] {
    pid = start(launch);
    if (pid < 0) launch.error_number = errno;
  });
  if (pid < 0) return system_failure(launch.error_number, "start " + name);

  Fd pidfd = pin(pid);
  if (pidfd && launch.error_number == 0) return Child(pid, std::move(pidfd), &parent);
  const int error_number = pidfd ? launch.error_number : errno;
  ::kill(pid, SIGKILL);
  ::waitpid(pid, nullptr, 0);
  const char* step = launch.failed_step;
  return system_failure(error_number,
                        step == nullptr ? "start " + name : fmt::format("{} for {}", step, name));
}

std::optional<Child> Child::adopt(pid_t pid, const std::function<bool()>& is_it) {
  Fd pidfd = pin(pid);
  if (!pidfd || !is_it() || !signal_pinned(pidfd, 0)) return std::nullopt;
  return Child(pid, std::move(pidfd), nullptr);
}

Child::~Child() {
  if (pidfd_) stop(0ms);
}

Result<int> Child::wait(Deadline deadline) {
  if (status_) return *status_;
  TRY(wait_readable(pidfd_, deadline, fmt::format("process {} to end", pid_)));
  return reap();
}

std::optional<int> Child::peek_at_status(Deadline deadline) const {
  if (status_ || is_adopted()) return status_;
  wait_for_end(pidfd_, deadline);
  siginfo_t end{};
  if (::waitid(P_PID, pid_, &end, WEXITED | WNOHANG | WNOWAIT) != 0 || end.si_pid == 0)
    return std::nullopt;
  return end.si_code == CLD_EXITED ? end.si_status : 128 + end.si_status;
}

void Child::stop(Milliseconds grace) {
  if (status_) return;
  if (is_adopted()) {
    signal_pinned(pidfd_, SIGKILL);
    return wait_for_end(pidfd_, 60s);
  }
  // Until the process is reaped its number cannot be reused, so it safely names the group.
  if (grace > 0ms) {
    ::kill(-pid_, SIGTERM);
    wait_for_end(pidfd_, grace);
  }
  ::kill(-pid_, SIGKILL);
  reap();
}

Result<void> Child::hold_still(Deadline deadline) const {
  if (!signal_pinned(pidfd_, SIGSTOP)) return fail_errno("stop process {}", pid_);
  const Path threads = fmt::format("/proc/{}/task", pid_);
  const auto is_still = [&](const std::string& thread) {
    // One that has ended is still too.
    const auto state = process_state(read_file(threads / thread / "stat").value_or(""));
    return std::string_view("TtZX").find(state.value_or('X')) != std::string_view::npos;
  };
  // Only a parent hears of a stop, and we may not be this one's.
  while (!std::ranges::all_of(TRY(list_folder(threads)), is_still)) {
    if (deadline.passed()) return fail(Fault::timeout, "process {} does not stop", pid_);
    TRY(back_off(1ms));
  }
  return {};
}

Result<void> Child::go_on() const {
  if (!signal_pinned(pidfd_, SIGCONT)) return fail_errno("continue process {}", pid_);
  return {};
}

void Child::as_parent(const std::function<void()>& task) const {
  parent_->run(task);
}

int Child::reap() {
  int status = 0;
  while (::waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  return status_.emplace(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

int call_apart(std::uint64_t namespaces, const std::function<int()>& calls) {
  // A handler must not run in a process that shares this thread's memory.
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  Errand errand{&calls};
  const long pid = clone_in_our_memory(&run_errand, errand,
                                       {.flags = CLONE_FILES | namespaces, .exit_signal = SIGCHLD});
  if (pid > 0) ::waitpid(static_cast<pid_t>(pid), nullptr, 0);
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  errno = pid < 0 ? static_cast<int>(-pid) : errand.error_number;
  return errand.result;
}

std::optional<Path> find_program(std::string_view name) {
  const auto runs = [](const Path& path) {
    std::error_code ignored;
    return ::access(path.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(path, ignored);
  };
  std::error_code ignored;
  if (name.find('/') != std::string_view::npos) {
    return runs(name) ? std::optional(std::filesystem::absolute(name, ignored)) : std::nullopt;
  }
  const std::string folders = variable("PATH").value_or("/usr/bin:/bin") + ":/usr/sbin:/sbin";
  for (const std::string_view folder : split(folders, ':')) {
    if (runs(Path(folder) / name)) return std::filesystem::absolute(Path(folder) / name, ignored);
  }
  return std::nullopt;
}

}  // namespace unclone
