#include "api/proxy/destination.h"

#include "http/headers.h"

namespace unclone::api::proxy {
namespace {

/// What stands before the domain in the host's name, if that begins with a number and a dash.
std::optional<std::string> port_label(const http::Request& request, std::string_view domain) {
  const std::string_view authority = header_of(request, "host");
  std::string host = to_lower(authority.substr(0, authority.find(':')));
  if (host.ends_with('.')) host.pop_back();
  const std::string suffix = '.' + to_lower(domain);
  if (!host.ends_with(suffix)) return std::nullopt;
  host.resize(host.size() - suffix.size());
  const std::size_t dash = host.find_first_not_of("0123456789");
  if (dash == 0 || dash == std::string::npos || host[dash] != '-') return std::nullopt;
  return host;
}

Result<Destination> read_destination(std::string sandbox, std::string_view port, bool by_hostname) {
  std::ranges::replace(sandbox, '-', '_');
  const Result<SandboxId> id = SandboxId::parse(sandbox);
  // The usual message quotes the text, which by a slip may be a token.
  if (!id) return fail(Fault::invalid, "a sandbox's ID is 'sb_' or 'sb-', and 16 hex digits");
  return Destination{*id, TRY(parse_port(port)), by_hostname};
}

std::optional<Result<Destination>> named_by_headers(const http::Request& request,
                                                    std::string_view sandbox_header,
                                                    std::string_view port_header) {
  const auto sandboxes = http::values_of(request.header_list, to_lower(sandbox_header));
  const auto ports = http::values_of(request.header_list, to_lower(port_header));
  if (sandboxes.empty() && ports.empty()) return std::nullopt;
  if (sandboxes.size() != 1 || ports.size() != 1)
    return fail(Fault::invalid, "send one {} header and one {} header", sandbox_header,
                port_header);
  return read_destination(to_lower(sandboxes[0]), ports[0], false);
}

}  // namespace

std::optional<Result<Destination>> destination_of(const http::Request& request,
                                                  std::string_view domain) {
  // The host's name comes first, or a guest's page could bring another's into its own origin.
  if (const std::optional<std::string> label = port_label(request, domain)) {
    const std::size_t dash = label->find('-');
    return read_destination(label->substr(dash + 1), label->substr(0, dash), true);
  }
  if (auto named = named_by_headers(request, "Unclone-Sandbox", "Unclone-Port")) return named;
  return named_by_headers(request, "E2b-Sandbox-Id", "E2b-Sandbox-Port");
}

std::string port_hostname(const SandboxId& id, std::uint16_t port, std::string_view domain) {
  return fmt::format("{}-sb-{}.{}", port, id.digits(), domain);
}

Result<std::uint16_t> parse_port(std::string_view text) {
  const std::uint16_t port = parse_number<std::uint16_t>(text).value_or(0);
  if (port == 0) return fail(Fault::invalid, "a port is a number from 1 to 65535");
  return port;
}

std::string_view header_of(const http::Request& request, std::string_view name) {
  const auto found = request.headers.find(name);
  return found == request.headers.end() ? std::string_view() : found->second;
}

}  // namespace unclone::api::proxy
