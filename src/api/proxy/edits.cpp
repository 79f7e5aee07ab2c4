#include "api/proxy/edits.h"

#include <boost/algorithm/string/replace.hpp>

#include "api/proxy/browser.h"
#include "http/headers.h"

namespace unclone::api::proxy {
namespace {

/// The parts between semicolons that `drop` leaves. A line that loses none stays as it is.
std::string without_parts(const std::string& line, bool (*drop)(std::string_view)) {
  const std::vector<std::string_view> parts = split(line, ';');
  std::vector<std::string> kept;
  for (const std::string_view part : parts) {
    if (!drop(part)) kept.emplace_back(trim(part));
  }
  return kept.size() == parts.size() ? line : join(kept, "; ");
}

bool is_domain_attribute(std::string_view part) {
  return to_lower(trim(part.substr(0, part.find('=')))) == "domain";
}

std::string for_own_host(const std::string& cookie) {
  const std::size_t end = cookie.find(';');
  if (end == std::string::npos) return cookie;
  const std::string attributes = without_parts(cookie.substr(end), is_domain_attribute);
  if (attributes.empty() || attributes.starts_with(';')) return cookie.substr(0, end) + attributes;
  return cookie.substr(0, end) + "; " + attributes;
}

bool is_for_us_to_say(const http::Header& header) {
  // CGI and its heirs make no difference between the two signs.
  std::string name = to_lower(header.name);
  std::ranges::replace(name, '_', '-');
  return name.starts_with("unclone-") || name.starts_with("e2b-sandbox-") ||
         name == "e2b-traffic-access-token" || name.starts_with("x-forwarded-") ||
         name == "forwarded" || name == "x-real-ip";
}

std::string with_port(const std::string& mask, std::uint16_t port) {
  return boost::replace_all_copy(mask, "${PORT}", std::to_string(port));
}

}  // namespace

void edit_for_guest(http::HeaderList& headers, const Destination& to,
                    std::span<const std::string> credentials, const http::HeaderList& forwarded) {
  for (http::Header& header : headers) {
    if (to_lower(header.name) == "cookie")
      header.value = without_parts(header.value, is_pass_cookie);
  }
  std::erase_if(headers, [&](const http::Header& header) {
    return is_for_us_to_say(header) || std::ranges::count(credentials, header.value) > 0 ||
           (header.value.empty() && to_lower(header.name) == "cookie");
  });
  if (http::values_of(headers, "host").empty())
    headers.push_back({"Host", fmt::format("localhost:{}", to.port)});
  headers.insert(headers.end(), forwarded.begin(), forwarded.end());
}

bool is_host_mask(const std::string& mask) {
  constexpr std::size_t kLongest = 260;
  constexpr std::string_view kSigns = "abcdefghijklmnopqrstuvwxyz0123456789.-_:[]";
  return mask.size() <= kLongest &&
         to_lower(with_port(mask, 1)).find_first_not_of(kSigns) == std::string::npos;
}

void mask_host(http::HeaderList& headers, const std::string& mask, std::uint16_t port) {
  for (http::Header& header : headers) {
    if (to_lower(header.name) == "host") header.value = with_port(mask, port);
  }
}

http::HeaderList forwarded_headers(const http::Request& request) {
  http::HeaderList headers = {{"X-Forwarded-For", request.address},
                              {"X-Forwarded-Host", std::string(header_of(request, "host"))},
                              {"X-Forwarded-Proto", request.over_tls ? "https" : "http"}};
  std::erase_if(headers, [](const http::Header& header) { return header.value.empty(); });
  return headers;
}

void edit_for_client(http::HeaderList& headers, const Destination& from, bool by_cookie) {
  std::erase_if(headers, [&](const http::Header& header) {
    const std::string name = to_lower(header.name);
    // The first clears the cookies of the whole site. The others would hold for the API's host.
    return name == "clear-site-data" || (name == "set-cookie" && is_pass_cookie(header.value)) ||
           (!from.by_hostname && (name == "alt-svc" || name == "strict-transport-security"));
  });
  for (http::Header& header : headers) {
    if (to_lower(header.name) == "set-cookie") header.value = for_own_host(header.value);
  }
  if (!from.by_hostname) {
    // No cache may give this out for one of the API's URLs, and no script of it runs there.
    headers.push_back({"Vary", "Unclone-Sandbox, Unclone-Port, E2b-Sandbox-Id, E2b-Sandbox-Port"});
    headers.push_back({"Content-Security-Policy", "sandbox"});
  }
  if (by_cookie) {
    // For plain HTTP, where a browser does not say which page asks for an image, script or frame.
    headers.push_back({"Content-Security-Policy", "frame-ancestors 'self'"});
    if (http::values_of(headers, "cross-origin-resource-policy").empty())
      headers.push_back({"Cross-Origin-Resource-Policy", "same-origin"});
  }
}

}  // namespace unclone::api::proxy
