#include "net/filter/refusal_log.h"

#include <endian.h>
#include <netinet/in.h>
#include <sys/socket.h>
// The kernel's headers must follow the C library's.
#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_log.h>
#include <netlink/attr.h>
#include <netlink/msg.h>

#include <memory>

#include "base/bytes.h"
#include "http/headers.h"
#include "net/filter/policy.h"
#include "net/name_space.h"

namespace unclone::net {

Result<Fd> open_refusal_log(const Fd& name_space) {
  constexpr std::string_view kPurpose = "listen to a sandbox's refused packets";
  Fd log = TRY(
      open_socket(name_space, AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK, NETLINK_NETFILTER, kPurpose));
  const std::unique_ptr<nl_msg, void (*)(nl_msg*)> order(
      ::nlmsg_alloc_simple((NFNL_SUBSYS_ULOG << 8) | NFULNL_MSG_CONFIG, NLM_F_REQUEST | NLM_F_ACK),
      ::nlmsg_free);
  nfgenmsg group{AF_UNSPEC, NFNETLINK_V0, htobe16(kRefusalGroup)};
  const nfulnl_msg_config_mode headers_only{htobe32(64), NFULNL_COPY_PACKET, 0};
  ::nlmsg_append(order.get(), &group, sizeof group, NLMSG_ALIGNTO);
  ::nla_put_u8(order.get(), NFULA_CFG_CMD, NFULNL_CFG_CMD_BIND);
  ::nla_put(order.get(), NFULA_CFG_MODE, sizeof headers_only, &headers_only);
  ::nla_put_u32(order.get(), NFULA_CFG_QTHRESH, htobe32(1));
  const nlmsghdr* const head = ::nlmsg_hdr(order.get());
  struct {
    nlmsghdr head;
    nlmsgerr outcome;
  } answer{};
  if (::send(log.get(), head, head->nlmsg_len, 0) < 0 ||
      ::recv(log.get(), &answer, sizeof answer, 0) < 0) {
    return fail_errno("{}", kPurpose);
  }
  if (answer.outcome.error != 0) return system_failure(-answer.outcome.error, kPurpose);
  return log;
}

std::string describe_packet(std::string_view packet, const NamesOf& names_of) {
  const unsigned char* const bytes = as_unsigned(packet);
  const bool v6 = !packet.empty() && (bytes[0] >> 4) == 6;
  const std::size_t head = v6 ? 40 : 20;
  if (packet.size() < head + 4) return "a packet";
  const Range address = Range::of({bytes + (v6 ? 24 : 16), v6 ? 16U : 4U});
  const std::vector<std::string> names = names_of(address);
  const std::string name = names.empty() ? "" : names.front() + " at ";
  const unsigned protocol = bytes[v6 ? 6 : 9];
  if (protocol != IPPROTO_TCP && protocol != IPPROTO_UDP) return name + address.address();
  const auto port = static_cast<std::uint16_t>((bytes[head + 2] << 8) | bytes[head + 3]);
  return name + http::join_authority(address.address(), port) +
         (protocol == IPPROTO_UDP ? " (UDP)" : "");
}

std::vector<std::string> read_refusal_log(const Fd& log, const NamesOf& names_of) {
  std::vector<std::string> refusals;
  std::string buffer(std::size_t{16} << 10, '\0');
  int left = static_cast<int>(::recv(log.get(), buffer.data(), buffer.size(), 0));
  for (auto* entry = reinterpret_cast<nlmsghdr*>(buffer.data()); ::nlmsg_ok(entry, left) != 0;
       entry = ::nlmsg_next(entry, &left)) {
    if (entry->nlmsg_type < NLMSG_MIN_TYPE) continue;
    const nlattr* const packet = ::nlmsg_find_attr(entry, sizeof(nfgenmsg), NFULA_PAYLOAD);
    const nlattr* const mark = ::nlmsg_find_attr(entry, sizeof(nfgenmsg), NFULA_MARK);
    if (packet == nullptr) continue;
    refusals.push_back(
        fmt::format("{}: {}",
                    describe_packet({static_cast<const char*>(::nla_data(packet)),
                                     static_cast<std::size_t>(::nla_len(packet))},
                                    names_of),
                    explain(mark != nullptr ? static_cast<Reason>(be32toh(::nla_get_u32(mark)))
                                            : Reason::limit)));
  }
  return refusals;
}

}  // namespace unclone::net
