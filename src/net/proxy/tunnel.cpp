#include "net/proxy/tunnel.h"

#include <arpa/inet.h>

#include "base/bytes.h"
#include "http/headers.h"
#include "http/parser.h"

namespace unclone::net {
namespace {

class Handshake {
 public:
  Handshake(Stream& stream, std::string& input, Deadline deadline)
      : stream_(&stream), input_(&input), deadline_(deadline) {}

  Result<void> by_http(const UpstreamProxy& proxy, const std::string& authority) {
    http::HeaderList headers = {{"Host", authority}};
    if (!proxy.user.empty())
      http::set_header(headers, "Proxy-Authorization", proxy.authorization().reveal());
    say(http::format_head(fmt::format("CONNECT {} HTTP/1.1", authority), headers));
    http::ResponseParser parser("HEAD");
    http::ResponseHead head;
    while (!TRY(parser.read_head(*input_, head))) TRY(stream_->await_more(*input_, deadline_));
    if (head.status / 100 == 2) return {};
    return fail(Fault::denied, "it answers with the status {}", head.status);
  }

  Result<void> by_socks(const UpstreamProxy& proxy, const std::string& host, std::uint16_t port) {
    TRY(log_in(proxy));
    std::string order = {kVersion, kConnect, 0};
    if (const std::optional<Range> address = Range::parse(host)) {
      order += address->v6 ? kIpv6 : kIpv4;
      order += bytes_of(address->bytes).substr(0, address->size());
    } else {
      order += kName + counted(host);
    }
    say(order.append(bytes_of(htons(port))));
    const std::string reply = TRY(take(5));
    if (reply[1] != 0)
      return fail(Fault::denied, "it answers with the code {}", as_unsigned(reply)[1]);
    // The rest of the address that it uses, and a port.
    std::size_t left = reply[3] == kIpv6 ? 15 : 3;
    if (reply[3] == kName) left = as_unsigned(reply)[4];
    return without_value(take(left + 2));
  }

 private:
  static constexpr char kVersion = 5;
  static constexpr char kConnect = 1;
  static constexpr char kIpv4 = 1;
  static constexpr char kName = 3;
  static constexpr char kIpv6 = 4;
  static constexpr char kByPassword = 2;

  static std::string counted(std::string_view text) {
    return static_cast<char>(text.size()) + std::string(text);
  }

  Result<void> log_in(const UpstreamProxy& proxy) {
    say(kVersion + counted(proxy.user.empty() ? std::string(1, 0) : std::string{0, kByPassword}));
    const std::string choice = TRY(take(2));
    if (choice[0] != kVersion) return fail(Fault::denied, "it does not speak SOCKS5");
    if (choice[1] == 0) return {};
    if (choice[1] != kByPassword || proxy.user.empty())
      return fail(Fault::denied, "it wants a login");
    say('\1' + counted(proxy.user) + counted(proxy.password.reveal()));
    if (TRY(take(2))[1] == 0) return {};
    return fail(Fault::denied, "it refuses the login");
  }

  void say(std::string bytes) { stream_->send(bytes); }

  Result<std::string> take(std::size_t size) {
    while (input_->size() < size) TRY(stream_->await_more(*input_, deadline_));
    std::string taken = input_->substr(0, size);
    input_->erase(0, size);
    return taken;
  }

  Stream* stream_;
  std::string* input_;
  Deadline deadline_;
};

}  // namespace

Result<void> open_tunnel(Stream& stream, std::string& input, const UpstreamProxy& proxy,
                         const std::string& host, std::uint16_t port, Deadline deadline) {
  Handshake handshake(stream, input, deadline);
  return proxy.is_socks ? handshake.by_socks(proxy, host, port)
                        : handshake.by_http(proxy, http::join_authority(host, port));
}

}  // namespace unclone::net
