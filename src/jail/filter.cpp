#include "jail/filter.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <map>
#include <mutex>
#include <tuple>

#include "base/text/text.h"
#include "jail/rules.h"

namespace unclone::jail {
namespace {

/// Not among them: flock, which would free the cell's claim, and chdir, by which it is found.
constexpr std::string_view kPlainCalls =
    // Files that it has, or can see.
    "read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 lseek close "
    "close_range dup dup2 dup3 fcntl fsync fdatasync ftruncate fadvise64 "
    "stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink "
    "readlinkat getdents64 getcwd umask pipe pipe2 "
    // Memory.
    "brk mmap munmap mremap mprotect madvise mincore msync membarrier "
    // Waiting, and time.
    "futex poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 "
    "eventfd2 signalfd4 timerfd_create timerfd_settime timerfd_gettime nanosleep clock_nanosleep "
    "clock_gettime clock_getres gettimeofday time restart_syscall sched_yield "
    // Itself.
    "execve exit exit_group arch_prctl set_tid_address set_robust_list rseq seccomp getpid gettid "
    "getppid getuid geteuid getgid getegid getresuid getresgid getrusage getcpu sched_getaffinity "
    "uname sysinfo getrandom rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending "
    "rt_sigtimedwait sigaltstack tgkill "
    // Sockets that it was given.
    "listen accept accept4 getsockname getpeername getsockopt recvfrom recvmsg sendto sendmsg "
    "shutdown";

constexpr std::string_view kSocketCalls = "bind connect setsockopt sendmmsg";

/// Not among them: setsid and setpgid. Without a PID namespace, a tool is ended by its group.
constexpr std::string_view kToolCalls =
    "fork vfork wait4 waitid kill tkill pause alarm setitimer rt_sigsuspend getpgrp getpgid "
    "getgroups getpriority getrlimit setrlimit times capget "
    "chdir fchdir flock creat mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 link "
    "linkat symlink symlinkat mknod mknodat chmod fchmod fchmodat chown fchown lchown fchownat "
    "utime utimes utimensat futimesat fallocate sendfile splice copy_file_range sync_file_range "
    "syncfs getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr "
    // fakeroot talks to its daemon with these.
    "msgget msgsnd msgrcv msgctl semget semop semtimedop semctl";

constexpr std::string_view kRootCalls =
    "chroot mount umount2 unshare capset prctl setuid setgid setreuid setregid setresuid setresgid "
    "setgroups setsid setpgid setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr "
    "sync";

class AllowList {
 public:
  void allow(std::string_view names) {
    for (const std::string_view name : split(names, ' ')) {
      const int call = seccomp_syscall_resolve_name(std::string(name).c_str());
      // An older libseccomp does not know the newest calls.
      if (call >= 0) rules_.add(SCMP_ACT_ALLOW, call);
    }
  }

  /// Allows the call if the bits of `mask` in that argument are `value`.
  void allow_if(int call, unsigned argument, std::uint64_t mask, std::uint64_t value) {
    rules_.add(SCMP_ACT_ALLOW, call, {bits_are(argument, mask, value)});
  }

  /// As a kernel that lacks them would.
  void deny_sockets(int family) {
    rules_.add(SCMP_ACT_ERRNO(EAFNOSUPPORT), SCMP_SYS(socket), {bits_are(0, kWholeInt, family)});
  }

  Result<std::string> compile() const { return rules_.compile(); }

 private:
  Rules rules_{SCMP_ACT_ERRNO(ENOSYS)};
};

/// Landlock judges an open by whether it reads or writes. It lets the fourth access mode pass,
/// which does neither, and before Linux 6.2 it lets a reader truncate.
void allow_opening(AllowList& rules, int call, unsigned flags) {
  rules.allow_if(call, flags, O_ACCMODE | O_TRUNC, O_RDONLY);
  for (const int mode : {O_WRONLY, O_RDWR}) rules.allow_if(call, flags, O_ACCMODE, mode);
}

void allow_a_tools_calls(AllowList& rules, Freedom freedom) {
  constexpr std::uint64_t kNewNamespaces = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET;
  constexpr std::uint64_t kSocketType = 0xf;
  rules.allow(kToolCalls);
  if (freedom == Freedom::root_inside) rules.allow(kRootCalls);
  rules.allow_if(SCMP_SYS(clone), 0, kNewNamespaces, 0);
  // One of a pair for datagrams could send to any of the host's Unix sockets.
  rules.allow_if(SCMP_SYS(socketpair), 1, kSocketType, SOCK_STREAM);
  rules.deny_sockets(AF_NETLINK);  // groupadd gives up at any other error from the audit's socket.
}

Result<std::string> compile_filter(const Needs& needs) {
  constexpr std::uint64_t kIoctlFamily = 0xff00;
  constexpr std::uint64_t kKvmFamily = 0xae00;
  constexpr std::uint64_t kTapAndPipeFamily = 0x5400;
  AllowList rules;
  rules.allow(kPlainCalls);
  rules.allow(needs.more_calls);
  allow_opening(rules, SCMP_SYS(open), 1);
  allow_opening(rules, SCMP_SYS(openat), 2);
  // Only to free space: the limit on a file's size does not bind what is reserved past its end.
  rules.allow_if(SCMP_SYS(fallocate), 1, kWholeInt, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE);
  // Threads, but no processes. The kernel gives a thread no user namespace, and so no other.
  rules.allow_if(SCMP_SYS(clone), 0, CLONE_THREAD, CLONE_THREAD);
  rules.allow_if(SCMP_SYS(prlimit64), 0, kWholeInt, 0);
  for (const std::uint64_t family : {kKvmFamily, kTapAndPipeFamily}) {
    rules.allow_if(SCMP_SYS(ioctl), 1, kIoctlFamily, family);
  }
  for (const int option : {PR_SET_NAME, PR_GET_NAME, PR_SET_NO_NEW_PRIVS, PR_GET_SECCOMP,
                           PR_SET_SECCOMP, PR_SET_TIMERSLACK, PR_CAPBSET_READ, PR_MCE_KILL}) {
    rules.allow_if(SCMP_SYS(prctl), 0, kWholeInt, option);
  }
  if (needs.answers_own_calls) {
    for (const std::uint64_t request : {SECCOMP_IOCTL_NOTIF_RECV, SECCOMP_IOCTL_NOTIF_SEND})
      rules.allow_if(SCMP_SYS(ioctl), 1, kWholeInt, request);
  }
  if (needs.freedom != Freedom::one_process) allow_a_tools_calls(rules, needs.freedom);
  if (needs.makes_sockets) {
    rules.allow("bind");
    rules.allow_if(SCMP_SYS(socket), 0, kWholeInt, AF_UNIX);
  }
  if (needs.network == Network::host) {
    rules.allow(kSocketCalls);
    for (const int family : {AF_INET, AF_INET6}) {
      rules.allow_if(SCMP_SYS(socket), 0, kWholeInt, family);
    }
  }
  return rules.compile();
}

}  // namespace

Result<std::string> system_call_filter(const Needs& needs) {
  static std::mutex mutex;
  static std::map<std::tuple<bool, bool, bool, Freedom, std::string>, std::string> compiled;
  const std::scoped_lock lock(mutex);
  std::string& filter = compiled[{needs.network == Network::host, needs.makes_sockets,
                                  needs.answers_own_calls, needs.freedom, needs.more_calls}];
  if (filter.empty()) filter = TRY(compile_filter(needs));
  return filter;
}

}  // namespace unclone::jail
