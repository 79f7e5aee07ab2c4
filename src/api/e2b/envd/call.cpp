#include "api/e2b/envd/call.h"

namespace unclone::api::envd {

Result<std::string> Call::user() const {
  const std::string named = TRY(named_user(request));
  if (named.empty() && instance->has_template_user) return std::string();
  const std::string name = named.empty() ? "user" : named;
  // Only an unknown user makes this call invalid.
  const Result<wire::FileInfo> root = ask(detailed_stat(location_of("/", name)));

  if (root) return name;
  if (root.error().fault != Fault::invalid) return Failure(root.error());
  if (named.empty()) return std::string();
  return fail(Fault::anonymous, "{}", root.error().message);
}

wire::Location location_of(std::string path, std::string user) {
  return {path.empty() ? "." : std::move(path), std::move(user), true, true};
}

void allow_any_origin(Response& response) {
  response.headers["Access-Control-Allow-Origin"] = "*";
}

wire::StatFile detailed_stat(wire::Location location) {
  return {std::move(location), wire::WantedDetails{kMetadataPrefix}};
}

}  // namespace unclone::api::envd
