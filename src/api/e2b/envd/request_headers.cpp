#include "api/e2b/envd/request_headers.h"

#include "api/proxy/destination.h"
#include "base/text/base64.h"
#include "base/text/text.h"

namespace unclone::api::envd {

Result<std::string> named_user(const http::Request& request) {
  constexpr std::string_view kScheme = "basic ";
  constexpr std::size_t kLongestName = 256;
  std::string name = query_of(request, "username");
  const std::string_view header = proxy::header_of(request, "authorization");
  // A signature covers the parameter alone, so the header must not count beside one.
  if (name.empty() && !request.query.contains("signature") &&
      to_lower(header).starts_with(kScheme)) {
    const std::optional<std::string> pair = from_base64(trim(header.substr(kScheme.size())));
    if (!pair) return fail(Fault::invalid, "the Authorization header is not valid base64");
    name = pair->substr(0, pair->find(':'));
  }
  // With a colon, the signed text of one URL could be read as that of another.
  if (name.size() > kLongestName || name.find(':') != std::string::npos)
    return fail(Fault::invalid, "a user's name has up to {} bytes, and no colon", kLongestName);
  return name;
}

Result<std::optional<Milliseconds>> timeout_of(const http::Request& request) {
  constexpr std::int64_t kLongest = 9'999'999'999;
  const std::string_view given = proxy::header_of(request, "connect-timeout-ms");
  if (given.empty()) return std::nullopt;
  const std::int64_t count = parse_number<std::int64_t>(given).value_or(-1);
  if (count < 0 || count > kLongest)
    return fail(Fault::invalid, "Connect-Timeout-Ms must be a number of up to 10 digits");
  return count == 0 ? std::nullopt : std::optional(Milliseconds(count));
}

Result<wire::Attributes> metadata_in(const http::Request& request) {
  constexpr std::string_view kHeader = "x-metadata-";
  constexpr std::size_t kLongestName = 255;
  constexpr std::size_t kMostBytes = 4096;
  wire::Attributes metadata{kMetadataPrefix};
  std::size_t size = 0;
  for (const auto& [name, value] : request.headers) {
    if (!name.starts_with(kHeader)) continue;
    const std::string key = name.substr(kHeader.size());
    if (key.empty() || metadata.prefix.size() + key.size() > kLongestName)
      return fail(Fault::invalid, "a key of metadata has 1 to {} bytes",
                  kLongestName - metadata.prefix.size());
    if (!std::ranges::all_of(value, [](char letter) { return letter >= ' ' && letter <= '~'; }))
      return fail(Fault::invalid, "the metadata '{}' is not printable ASCII", printable(key));
    size += metadata.prefix.size() + key.size() + value.size();
    metadata.entries.push_back({key, value});
  }
  if (size > kMostBytes)
    return fail(Fault::invalid, "the metadata is larger than {} bytes", kMostBytes);
  return metadata;
}

std::string query_of(const http::Request& request, std::string_view name) {
  const auto found = request.query.find(name);
  return found == request.query.end() ? std::string() : found->second;
}

}  // namespace unclone::api::envd
