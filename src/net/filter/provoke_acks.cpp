#include "net/filter/provoke_acks.h"

#include <netinet/in.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cstring>

#include "base/bytes.h"
#include "net/name_space.h"

namespace unclone::net {
namespace {

std::uint16_t internet_checksum(std::string_view bytes) {
  std::uint32_t sum = 0;
  for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) {
    sum += (as_unsigned(bytes)[at] * 256U) + as_unsigned(bytes)[at + 1];
  }
  while (sum > 0xffff) sum = (sum & 0xffff) + (sum >> 16);
  return htons(static_cast<std::uint16_t>(~sum));
}

std::string segment_for(const Flow& flow, std::uint32_t sequence) {
  tcphdr segment{};
  segment.th_sport = htons(flow.destination_port);
  segment.th_dport = htons(flow.source_port);
  segment.th_seq = htonl(sequence);
  segment.th_off = sizeof segment / 4;
  segment.th_flags = TH_ACK;
  // Both families' pseudo-headers have this sum.
  const std::array<std::uint8_t, 4> rest{0, IPPROTO_TCP, 0, sizeof segment};
  segment.th_sum = internet_checksum(fmt::format("{}{}{}{}", bytes_of(flow.source.bytes),
                                                 bytes_of(flow.destination.bytes), bytes_of(rest),
                                                 bytes_of(segment)));
  return std::string(bytes_of(segment));
}

template <class Header, class Address>
void send_packet(const Fd& socket, const Header& header, const Address& to, const Flow& flow) {
  // At most one of the two can lie in the guest's window.
  for (const std::uint32_t sequence : {0U, 1U << 31}) {
    const std::string packet = std::string(bytes_of(header)) + segment_for(flow, sequence);
    ::sendto(socket.get(), packet.data(), packet.size(), MSG_DONTWAIT,
             reinterpret_cast<const sockaddr*>(&to), sizeof to);
  }
}

void provoke_ack4(const Fd& socket, const Flow& flow) {
  ip header{};
  header.ip_v = 4;
  header.ip_hl = sizeof header / 4;
  header.ip_ttl = 1;
  header.ip_p = IPPROTO_TCP;
  std::memcpy(&header.ip_src, flow.destination.bytes.data(), sizeof header.ip_src);
  std::memcpy(&header.ip_dst, flow.source.bytes.data(), sizeof header.ip_dst);
  send_packet(socket, header, sockaddr_in{.sin_family = AF_INET, .sin_addr = header.ip_dst}, flow);
}

void provoke_ack6(const Fd& socket, const Flow& flow) {
  ip6_hdr header{};
  header.ip6_vfc = 6 << 4;
  header.ip6_plen = htons(sizeof(tcphdr));
  header.ip6_nxt = IPPROTO_TCP;
  header.ip6_hlim = 1;
  std::memcpy(&header.ip6_src, flow.destination.bytes.data(), sizeof header.ip6_src);
  std::memcpy(&header.ip6_dst, flow.source.bytes.data(), sizeof header.ip6_dst);
  send_packet(socket, header, sockaddr_in6{.sin6_family = AF_INET6, .sin6_addr = header.ip6_dst},
              flow);
}

}  // namespace

Result<void> provoke_acks(const Fd& name_space, std::span<const Flow> flows) {
  if (flows.empty()) return {};
  const auto raw_socket = [&](int family) {
    return open_socket(name_space, family, SOCK_RAW, IPPROTO_RAW, "open a raw socket");
  };
  const Fd socket4 = TRY(raw_socket(AF_INET));
  const Fd socket6 = raw_socket(AF_INET6).value_or(Fd());
  for (const Flow& flow : flows) {
    if (flow.source.v6) {
      provoke_ack6(socket6, flow);
    } else {
      provoke_ack4(socket4, flow);
    }
  }
  return {};
}

}  // namespace unclone::net
