// The URL of another's proxy, what that proxy answers, and the refused packets of a guest.
#include <sys/socket.h>

#include <cstdlib>

#include "net/filter/refusal_log.h"
#include "net/proxy/tunnel.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace unclone;  // NOLINT(*-using-namespace)
  const std::string text(data, size);
  std::ignore = net::describe_packet(
      text, [](const net::Range& /*address*/) { return std::vector<std::string>(); });
  if (const auto proxy = net::UpstreamProxy::parse("http://" + text); proxy && proxy->port == 0)
    std::abort();
  static const net::Alarm kAlarm = net::Alarm::create().value();
  for (const bool is_socks : {false, true}) {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) != 0) std::abort();
    const Fd far(ends[1]);
    ::shutdown(far.get(), SHUT_WR);
    net::Stream stream(Fd(ends[0]), kAlarm);
    std::string input = text;
    best_effort(net::open_tunnel(stream, input, {is_socks, "a", 1, "user"}, "a.test", 443, 10s));
  }
  return 0;
}
