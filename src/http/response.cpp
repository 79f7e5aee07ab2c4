#include "http/response.h"

#include "http/headers.h"
#include "http/parser.h"

namespace unclone::http {

std::string format_response(const Request& request, const Response& response, bool keep_alive) {
  HeaderList headers;
  for (const auto& [name, value] : response.headers) headers.push_back({name, value});
  if (response.source) {
    headers.push_back({"Transfer-Encoding", "chunked"});
  } else if (response.status >= 200 && response.status != 204) {
    headers.push_back({"Content-Length", std::to_string(response.body.size())});
  }
  if (!keep_alive) headers.push_back({"Connection", "close"});
  const std::string head = format_head(
      fmt::format("HTTP/1.1 {} {}", response.status, reason_phrase(response.status)), headers);
  return request.method == "HEAD" ? head : head + response.body;
}

}  // namespace unclone::http
