#include "cli/local_peer.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/process/environment.h"

namespace unclone::cli {
namespace {

Result<uid_t> user_of_peer(const Fd& connection) {
  sockaddr_in ours{};
  sockaddr_in theirs{};
  socklen_t size = sizeof ours;
  if (::getsockname(connection.get(), reinterpret_cast<sockaddr*>(&ours), &size) != 0 ||
      ::getpeername(connection.get(), reinterpret_cast<sockaddr*>(&theirs), &size) != 0)
    return fail(Fault::interrupted, "the local program has gone");
  const struct {
    nlmsghdr head;
    inet_diag_req_v2 body;
  } question = {{.nlmsg_len = sizeof question,
                 .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                 .nlmsg_flags = NLM_F_REQUEST},
                {.sdiag_family = AF_INET,
                 .sdiag_protocol = IPPROTO_TCP,
                 .id = {.idiag_sport = theirs.sin_port,
                        .idiag_dport = ours.sin_port,
                        .idiag_src = {theirs.sin_addr.s_addr},
                        .idiag_dst = {ours.sin_addr.s_addr},
                        .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
  struct {
    nlmsghdr head;
    inet_diag_msg body;
  } answer{};
  const Fd kernel(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (!kernel || ::send(kernel.get(), &question, sizeof question, 0) < 0 ||
      ::recv(kernel.get(), &answer, sizeof answer, MSG_DONTWAIT) < 0)
    return fail_errno("ask the kernel who has connected");
  // A socket that was closed may pass for root's, and for one that is gone a listener may answer.
  const inet_diag_msg& found = answer.body;
  if (answer.head.nlmsg_type == SOCK_DIAG_BY_FAMILY && found.idiag_state != TCP_LISTEN &&
      (found.idiag_inode != 0 || found.idiag_uid != 0))
    return found.idiag_uid;
  return fail(Fault::denied,
              "refused a connection whose user the kernel does not name, as it may not once the "
              "program has closed it; --any-user lets all in");
}

}  // namespace

Result<void> check_peer_is_us(const Fd& connection) {
  const uid_t user = TRY(user_of_peer(connection));
  if (user == 0 || user == ::geteuid() || variable("SUDO_UID") == std::to_string(user)) return {};
  return fail(Fault::denied, "refused a connection from user {}; --any-user lets all in", user);
}

}  // namespace unclone::cli
