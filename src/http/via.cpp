#include "http/via.h"

#include "base/text/text.h"

namespace unclone::http {
namespace {

/// "HOPS OWNER TLS ADDRESS", with 0 or 1 in the middle and "-" for no address. Words may only be
/// appended.
constexpr const char* kViaHeader = "unclone-via";

bool is_via(const Header& header) {
  return to_lower(header.name) == kViaHeader;
}

}  // namespace

void add_via(const Request& request, HeaderList& headers) {
  std::erase_if(headers, is_via);
  headers.push_back(
      {kViaHeader, fmt::format("{} {:d} {:d} {}", request.hops + 1, request.from_owner,
                               request.over_tls, request.address.empty() ? "-" : request.address)});
}

void read_via(Request& request) {
  request.from_node = true;
  const auto via = request.headers.find(kViaHeader);
  request.from_owner = via == request.headers.end();
  if (request.from_owner) return;
  std::vector<std::string_view> words = split(via->second, ' ');
  words.resize(4);
  request.hops = std::max(parse_number<unsigned>(words[0]).value_or(1), 1U);
  request.from_owner = words[1] == "1";
  request.over_tls = words[2] == "1";
  request.address = words[3] == "-" ? "" : words[3];
}

}  // namespace unclone::http
