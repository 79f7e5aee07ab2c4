#include "http/headers.h"

#include <set>

#include <boost/beast/http/status.hpp>

#include "base/text/text.h"

namespace unclone::http {
namespace {

std::set<std::string, std::less<>> tokens_of(const HeaderList& headers, std::string_view name) {
  std::set<std::string, std::less<>> tokens;
  for (const std::string_view value : values_of(headers, name)) {
    for (const std::string_view token : split(value, ',')) tokens.insert(to_lower(trim(token)));
  }
  return tokens;
}

}  // namespace

std::vector<std::string_view> values_of(const HeaderList& headers, std::string_view name) {
  std::vector<std::string_view> values;
  for (const Header& header : headers) {
    if (to_lower(header.name) == name) values.emplace_back(header.value);
  }
  return values;
}

bool has_token(const HeaderList& headers, std::string_view name, std::string_view token) {
  return tokens_of(headers, name).contains(token);
}

void set_header(HeaderList& headers, std::string_view name, std::string_view value) {
  std::erase_if(headers, [&](const Header& old) { return to_lower(old.name) == to_lower(name); });
  headers.push_back({std::string(name), std::string(value)});
}

bool is_token(std::string_view text) {
  return !text.empty() &&
         to_lower(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789!#$%&'*+-.^_`|~") ==
             std::string::npos;
}

std::pair<std::string_view, std::uint16_t> split_authority(std::string_view text) {
  const auto bare = [](std::string_view host) {
    return host.starts_with('[') && host.ends_with(']') ? host.substr(1, host.size() - 2) : host;
  };
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return {text, 0};
  const std::string_view host = text.substr(0, colon);
  const std::uint16_t port = parse_number<std::uint16_t>(text.substr(colon + 1)).value_or(0);
  if (port == 0 || (host == bare(host) && host.find(':') != std::string_view::npos))
    return {bare(text), 0};
  return {bare(host), port};
}

std::string join_authority(std::string_view host, std::uint16_t port) {
  if (port == 0) return std::string(host);
  return host.find(':') == std::string_view::npos ? fmt::format("{}:{}", host, port)
                                                  : fmt::format("[{}]:{}", host, port);
}

HeaderList end_to_end(const HeaderList& headers) {
  std::set<std::string, std::less<>> local = tokens_of(headers, "connection");
  local.insert({"connection", "content-length", "expect", "keep-alive", "proxy-authenticate",
                "proxy-authorization", "proxy-connection", "te", "trailer", "transfer-encoding",
                "upgrade"});
  HeaderList kept;
  for (const Header& header : headers) {
    // Some servers make no difference between the two signs.
    std::string name = to_lower(header.name);
    std::ranges::replace(name, '_', '-');
    if (!local.contains(name)) kept.push_back(header);
  }
  return kept;
}

std::string upgrade_of(const Request& request) {
  const auto wanted = request.headers.find("upgrade");
  const bool asks =
      wanted != request.headers.end() && has_token(request.header_list, "connection", "upgrade");
  return asks ? wanted->second : "";
}

std::string format_head(std::string_view first_line, const HeaderList& headers) {
  std::string text = fmt::format("{}\r\n", first_line);
  for (const auto& [name, value] : headers) text += fmt::format("{}: {}\r\n", name, value);
  return text + "\r\n";
}

std::string format_response(const Request& request, const Response& response, bool keep_alive) {
  using boost::beast::http::int_to_status;
  HeaderList headers;
  for (const auto& [name, value] : response.headers) headers.push_back({name, value});
  if (response.source) {
    headers.push_back({"Transfer-Encoding", "chunked"});
  } else if (response.status >= 200 && response.status != 204) {
    headers.push_back({"Content-Length", std::to_string(response.body.size())});
  }
  if (!keep_alive) headers.push_back({"Connection", "close"});
  const std::string_view reason = obsolete_reason(int_to_status(response.status));
  const std::string head =
      format_head(fmt::format("HTTP/1.1 {} {}", response.status, reason), headers);
  return request.method == "HEAD" ? head : head + response.body;
}

std::string format_chunk(std::string_view data) {
  return fmt::format("{:x}\r\n{}\r\n", data.size(), data);
}

}  // namespace unclone::http
