#include "net/proxy/upstream_proxy.h"

#include "base/text/base64.h"
#include "base/text/text.h"
#include "http/headers.h"
#include "net/egress.h"

namespace unclone::net {

Result<UpstreamProxy> UpstreamProxy::socks5(std::string_view address, std::string_view user,
                                            std::string_view password) {
  const auto [host, port] = http::split_authority(address);
  UpstreamProxy proxy{true, one_host(host), port, std::string(user), Secret(password)};
  if (proxy.host.empty() || port == 0) return fail(Fault::invalid, "give the proxy as HOST:PORT");
  if (user.size() > UINT8_MAX || password.size() > UINT8_MAX)
    return fail(Fault::invalid, "a proxy's user and password have up to 255 bytes each");
  return proxy;
}

Result<UpstreamProxy> UpstreamProxy::parse(std::string_view url) {
  const std::size_t mark = url.find("://");
  const std::string scheme = to_lower(url.substr(0, mark));
  if (mark == std::string_view::npos ||
      (scheme != "http" && scheme != "socks5" && scheme != "socks5h"))
    return fail(Fault::invalid, "give it as http://HOST:PORT or socks5://HOST:PORT");
  url.remove_prefix(mark + 3);
  if (url.ends_with('/')) url.remove_suffix(1);
  const std::size_t start = url.rfind('@') + 1;
  const std::string_view login = url.substr(0, start == 0 ? 0 : start - 1);
  const std::string_view user = login.substr(0, login.find(':'));
  const std::string_view password = login.substr(std::min(user.size() + 1, login.size()));
  const std::string plain_user = TRY(http::percent_decode(user, false));
  UpstreamProxy proxy =
      TRY(socks5(url.substr(start), plain_user, TRY(http::percent_decode(password, false))));
  proxy.is_socks = scheme != "http";
  return proxy;
}

Secret UpstreamProxy::authorization() const {
  if (user.empty()) return {};
  return Secret("Basic " + to_base64(fmt::format("{}:{}", user, password.reveal())));
}

}  // namespace unclone::net
