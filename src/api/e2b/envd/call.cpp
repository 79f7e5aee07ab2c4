#include "api/e2b/envd/call.h"

#include "api/e2b/envd/entries.h"
#include "api/proxy/destination.h"
#include "base/base64.h"

namespace unclone::api::envd {
namespace {

/// Empty if the request names none.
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

}  // namespace

Result<std::string> Call::user() const {
  const std::string named = TRY(named_user(request));
  const std::string name = named.empty() ? "user" : named;
  // Only an unknown user makes this call invalid.
  const Result<wire::FileInfo> root = ask(detailed_stat(place_of("/", name)));
  if (root && root->details.path.empty())
    return fail(Fault::conflict,
                "this sandbox's agent is too old for E2B's SDKs; build its template again");
  if (root) return name;
  if (root.error().fault != Fault::invalid) return Failure(root.error());
  if (named.empty()) return std::string();
  return fail(Fault::anonymous, "{}", root.error().message);
}

wire::Place place_of(std::string path, std::string user) {
  return {path.empty() ? "." : std::move(path), std::move(user), true, true};
}

void allow_any_origin(Response& response) {
  response.headers["Access-Control-Allow-Origin"] = "*";
}

std::string query_of(const http::Request& request, std::string_view name) {
  const auto found = request.query.find(name);
  return found == request.query.end() ? std::string() : found->second;
}

}  // namespace unclone::api::envd
