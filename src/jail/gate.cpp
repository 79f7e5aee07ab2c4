#include "jail/gate.h"

#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "jail/rules.h"

namespace unclone::jail {
namespace {

/// A message with no bytes and room for one descriptor.
class Envelope {
 public:
  Envelope() = default;
  Envelope(const Envelope&) = delete;
  Envelope& operator=(const Envelope&) = delete;
  ~Envelope() = default;

  bool send(const Fd& socket, int descriptor) {
    cmsghdr* const header = CMSG_FIRSTHDR(&message_);
    header->cmsg_len = CMSG_LEN(sizeof descriptor);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(header), &descriptor, sizeof descriptor);
    return ::sendmsg(socket.get(), &message_, 0) == 0;
  }

  Fd receive(const Fd& socket) {
    int descriptor = -1;
    if (::recvmsg(socket.get(), &message_, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) != 0) return {};
    errno = EMFILE;  // The one reason for which the message comes without it.
    if (const cmsghdr* const header = CMSG_FIRSTHDR(&message_)) {
      std::memcpy(&descriptor, CMSG_DATA(header), sizeof descriptor);
    }
    return Fd(descriptor);
  }

 private:
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control_{};
  msghdr message_{.msg_control = control_.data(), .msg_controllen = control_.size()};
};

}  // namespace

Result<Gate> Gate::at_ioctl(std::uint32_t request) {
  Rules rules(SCMP_ACT_ALLOW);
  rules.add(SCMP_ACT_NOTIFY, SCMP_SYS(ioctl), {bits_are(1, kWholeInt, request)});
  const std::string compiled = TRY(rules.compile());
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return fail_errno("make a pair of sockets");
  }
  Gate gate;
  gate.childs_end_ = Fd(ends[0]);
  gate.our_end_ = Fd(ends[1]);
  gate.filter_.resize(compiled.size() / sizeof(sock_filter));
  std::ranges::copy(compiled, reinterpret_cast<char*>(gate.filter_.data()));
  return gate;
}

bool Gate::install() const {
  const sock_fprog program{static_cast<unsigned short>(filter_.size()),
                           // NOLINTNEXTLINE(*-const-cast): the kernel only reads it
                           const_cast<sock_filter*>(filter_.data())};
  if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) return false;
  // The program must not have it, or it could answer itself.
  const Fd listener(static_cast<int>(
      ::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program)));
  return listener && Envelope().send(childs_end_, listener.get());
}

Result<void> Gate::take_charge() {
  listener_ = Envelope().receive(our_end_);
  if (!listener_) return fail_errno("receive a seccomp listener");
  return {};
}

Result<Gate::Call> Gate::next() const {
  seccomp_notif notice{};
  if (::ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_RECV, &notice) != 0) {
    return fail_errno("hear of a call at the gate");
  }
  return Call{notice.id, notice.data.args[2]};
}

Result<void> Gate::let_pass(const Call& call) const {
  seccomp_notif_resp answer{.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
  if (::ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_SEND, &answer) != 0) {
    return fail_errno("let a call pass the gate");
  }
  return {};
}

}  // namespace unclone::jail
