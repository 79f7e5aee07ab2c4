// The mapper's own program, which runs in a VMM before the VMM's first instruction. See mapper.h.
//
// It has no C library and no relocations, and keeps its variables in `data`.
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <ctime>

#include "protocol.h"

namespace unclone::vmm::mapper {

enum class Hold : std::uint32_t { none, asked, held };

struct Data {
  Setup setup;
  /// Of the VMM's main thread.
  std::atomic<Hold> hold;
  long vmm;
  long holes;
  /// The latest.
  Request request;
};

constexpr std::uint64_t kStackSize = 8 << 10;
static_assert(sizeof(Data) + kStackSize <= kDataSize);

extern "C" {
#pragma GCC visibility push(hidden)
/// The result, or minus the errno.
long system_call(long number, long, long, long, long, long, long);
/// The thread runs `serve`.
long start_thread(long flags, char* stack);
void return_from_signal();
void set_up(std::uint64_t entry);
void serve();
#pragma GCC visibility pop
}

// The VMM's own entry point is in r12. Its stack is as the kernel left it.
asm(R"(
  .pushsection .text.start, "ax"
  .globl _start
_start:
  mov %r12, %rdi
  call set_up
  xor %edx, %edx
  jmp *%r12

system_call:
  mov %rdi, %rax
  mov %rsi, %rdi
  mov %rdx, %rsi
  mov %rcx, %rdx
  mov %r8, %r10
  mov %r9, %r8
  mov 8(%rsp), %r9
  syscall
  ret

start_thread:
  mov $56, %eax  # clone
  syscall
  test %rax, %rax
  jnz 1f
  call serve
1:
  ret

return_from_signal:
  mov $15, %eax  # rt_sigreturn
  syscall

memset:  # For the compiler.
  mov %rdi, %r8
  mov %esi, %eax
  mov %rdx, %rcx
  rep stosb
  mov %r8, %rax
  ret
  .popsection
)");

namespace {

constexpr long kPage = 4096;
constexpr long kReadWrite = PROT_READ | PROT_WRITE;

/// The compiler must not know the address, or it may store that in a constant.
Data& data() {
  Data* found = nullptr;
  asm("lea data(%%rip), %0" : "=r"(found));
  return *found;
}

template <class... Arguments>
long call(long number, Arguments... arguments) {
  if constexpr (sizeof...(arguments) == 6) {
    return system_call(number, (long)arguments...);
  } else {
    return call(number, arguments..., 0);
  }
}

/// A VMM is better dead than less confined, or with memory that is partly another's.
long must(long result) {
  if (result < 0) {
    constexpr char kLastWords[] = "Unclone's mapper has failed\n";
    call(SYS_write, 2, &kLastWords, sizeof kLastWords - 1);
    call(SYS_exit_group, 70);
  }
  return result;
}

long install(const Filter& filter, long flags) {
  const sock_fprog program{static_cast<unsigned short>(filter.count),
                           const_cast<sock_filter*>(filter.begin())};
  return call(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
}

void announce(Hold hold) {
  data().hold = hold;
  call(SYS_futex, &data().hold, FUTEX_WAKE_PRIVATE, 1);
}

void wait_while_held() {
  while (data().hold == Hold::held) call(SYS_futex, &data().hold, FUTEX_WAIT_PRIVATE, Hold::held);
}

void stand_still(int /*signal*/) {
  Hold expected = Hold::asked;
  if (!data().hold.compare_exchange_strong(expected, Hold::held)) return;
  call(SYS_futex, &data().hold, FUTEX_WAKE_PRIVATE, 1);
  wait_while_held();
}

bool hold_main_thread() {
  const timespec patience{1, 0};
  data().hold = Hold::asked;
  call(SYS_tgkill, data().vmm, data().vmm, kHoldSignal);
  call(SYS_futex, &data().hold, FUTEX_WAIT_PRIVATE, Hold::asked, &patience);
  Hold expected = Hold::asked;
  return !data().hold.compare_exchange_strong(expected, Hold::none);
}

/// Freeing pages takes far longer than moving their page tables. Afterwards the bulk has the
/// addresses to which it went, and the guest's memory reads as the old image until it is replaced.
/// So nothing may look at it, and even a paused QEMU's main loop reads its devices' queues.
void move_bulk_aside(bool is_held) {
  // Only a hint. Whole page tables move if the distance is a multiple of what they cover.
  constexpr std::uint64_t kDistance = std::uint64_t{1} << 42;
  for (const Range& old : data().request.bulk) {
    const long moved = is_held ? call(SYS_mremap, old.start, old.length, old.length,
                                      MREMAP_MAYMOVE | MREMAP_DONTUNMAP, old.start - kDistance)
                               : -EBUSY;
    const_cast<Range&>(old) = moved < 0 ? Range{} : Range{std::uint64_t(moved), old.length};
  }
}

/// In steps, as the VMM can map nothing during one.
void free_bulk() {
  constexpr std::uint64_t kStep = 8 << 20;
  for (const Range& old : data().request.bulk) {
    for (std::uint64_t done = 0; done < old.length; done += kStep)
      call(SYS_munmap, old.start + done, old.length - done < kStep ? old.length - done : kStep);
  }
}

/// Returns 0, or an errno if nothing has changed.
int remap(int image) {
  std::uint64_t size = 0;
  for (const Range& region : data().request.regions) size += region.length;
  long mapped = call(SYS_mmap, 0, size, kReadWrite, MAP_PRIVATE | MAP_NORESERVE, image);
  if (mapped < 0) return static_cast<int>(-mapped);
  call(SYS_madvise, mapped, size, MADV_DONTDUMP);
  call(SYS_madvise, mapped, size, MADV_DONTFORK);
  if (data().setup.advises_huge_pages) call(SYS_madvise, mapped, size, MADV_HUGEPAGE);

  move_bulk_aside(hold_main_thread());
  for (const Range& region : data().request.regions) {
    must(call(SYS_mremap, mapped, region.length, region.length, MREMAP_MAYMOVE | MREMAP_FIXED,
              region.start));
    mapped += static_cast<long>(region.length);
  }
  announce(Hold::none);
  return 0;
}

/// False unless all of it came. `image` is -1 if none came with it.
bool receive(long connection, int& image) {
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))];
  iovec bytes{&data().request, sizeof data().request};
  msghdr message{};
  message.msg_iov = &bytes;
  message.msg_iovlen = 1;
  message.msg_control = control;
  message.msg_controllen = CMSG_LEN(sizeof(int));
  const long size = call(SYS_recvmsg, connection, &message, MSG_CMSG_CLOEXEC);
  image = -1;
  if (size > 0 && message.msg_controllen != 0)
    __builtin_memcpy(&image, control + CMSG_LEN(0), sizeof image);
  return size == sizeof data().request && (message.msg_flags & MSG_CTRUNC) == 0;
}

void send(long connection, std::int32_t word) {
  call(SYS_sendto, connection, &word, sizeof word, MSG_NOSIGNAL);
}

/// Whatever it begins it finishes, even if the daemon has gone.
void answer_daemon() {
  const long connection = call(SYS_accept4, kListener, 0, 0, SOCK_CLOEXEC);
  if (connection < 0) return;
  send(connection, kVersion);
  int image = -1;
  int error = receive(connection, image) ? 0 : EINVAL;
  if (error == 0 && image >= 0) error = remap(image);
  const bool has_moved = error == 0 && image >= 0;
  // The old image would else be held in memory for as long as the VMM runs. This copy puts off its
  // freeing.
  const long old_image = has_moved ? call(SYS_dup, kMemory) : -1;
  if (has_moved) {
    for (const int number : data().request.descriptors) must(call(SYS_dup3, image, number, 0));
  }
  send(connection, error);
  call(SYS_close, connection);
  if (image >= 0) call(SYS_close, image);
  if (has_moved) free_bulk();
  if (old_image >= 0) call(SYS_close, old_image);
}

long map_zeros(std::uint64_t offset, std::uint64_t length) {
  // Each may cost the VMM a mapping, of which it can have only so many.
  constexpr std::uint64_t kSmallest = 2 << 20;
  for (const Range& region : data().request.regions) {
    if (offset >= region.length) {
      offset -= region.length;
      continue;
    }
    if (length < kSmallest || length > region.length - offset) break;
    const long zeros = call(SYS_mmap, region.start + offset, length, kReadWrite,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1);
    if (zeros < 0) return zeros;
    call(SYS_madvise, zeros, length, MADV_DONTDUMP);
    call(SYS_madvise, zeros, length, MADV_NOHUGEPAGE);
    return 0;
  }
  return -EINVAL;
}

/// A hole in the memory file becomes zeros in this VMM alone. Any other is punched as asked.
void answer_hole() {
  seccomp_notif notice{};
  if (call(SYS_ioctl, data().holes, SECCOMP_IOCTL_NOTIF_RECV, &notice) < 0) return;
  seccomp_notif_resp answer{notice.id, 0, 0, SECCOMP_USER_NOTIF_FLAG_CONTINUE};
  for (const int number : data().request.descriptors) {
    if (number != static_cast<int>(notice.data.args[0])) continue;
    answer.error = static_cast<int>(map_zeros(notice.data.args[2], notice.data.args[3]));
    answer.flags = 0;
  }
  call(SYS_ioctl, data().holes, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

void confine_vmm() {
  // Without it, which Linux has from 5.19, a signal ends the wait for an answer. QEMU's main thread
  // gets none but those that end it.
  constexpr long kWaitKillable = 1 << 5;
  const Filter& filter = data().setup.shared_filter;
  data().holes = -1;
  must(call(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1));
  if (!data().setup.takes_holes) {
    must(install(filter, 0));
    return;
  }
  data().holes = install(filter, SECCOMP_FILTER_FLAG_NEW_LISTENER | kWaitKillable);
  if (data().holes < 0) data().holes = must(install(filter, SECCOMP_FILTER_FLAG_NEW_LISTENER));
}

void catch_hold_signal() {
  constexpr unsigned long kHasRestorer = 0x0400'0000;
  struct {
    void (*handler)(int);
    unsigned long flags;
    void (*restorer)();
    std::uint64_t blocked;
  } volatile action;
  action.handler = stand_still;
  action.flags = SA_RESTART | kHasRestorer;
  action.restorer = return_from_signal;
  action.blocked = UINT64_MAX;
  must(call(SYS_rt_sigaction, kHoldSignal, &action, 0, sizeof action.blocked));
}

}  // namespace

void serve() {
  call(SYS_prctl, PR_SET_NAME, "mapper");
  if (data().setup.own_filter.count != 0) must(install(data().setup.own_filter, 0));
  announce(Hold::none);
  for (;;) {
    pollfd ready[] = {{kListener, POLLIN, 0}, {static_cast<int>(data().holes), POLLIN, 0}};
    call(SYS_poll, ready, 2, -1);
    if (((ready[0].revents | ready[1].revents) & ~POLLIN) != 0) must(-EBADF);
    if (ready[0].revents != 0) answer_daemon();
    if (ready[1].revents != 0) answer_hole();
  }
}

void set_up(std::uint64_t entry) {
  // The daemon changed a word of the VMM's code to get here. The file still has the right one.
  must(call(SYS_madvise, entry & -kPage, (entry % kPage) + sizeof(long), MADV_DONTNEED));
  must(call(SYS_mprotect, &data(), kDataSize, kReadWrite));
  call(SYS_close, kProgram);
  data().vmm = call(SYS_getpid);

  // Only a process itself can make one for its memory. The VMM can neither use it nor make another.
  const long faults = call(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY);
  if (faults >= 0 && faults != kUserfaultfd) {
    must(call(SYS_dup3, faults, kUserfaultfd, O_CLOEXEC));
    call(SYS_close, faults);
  }
  confine_vmm();
  catch_hold_signal();

  std::uint64_t blocked = UINT64_MAX;
  call(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, &blocked, sizeof blocked);
  // The VMM starts only once the mapper is under its own filter.
  if (data().setup.own_filter.count != 0) data().hold = Hold::held;
  must(
      start_thread(CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM,
                   reinterpret_cast<char*>(&data()) + kDataSize));
  wait_while_held();
  call(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, 0, sizeof blocked);
}

}  // namespace unclone::vmm::mapper
