#include "api/e2b/envd/errors.h"

#include "api/e2b/envd/envelope.h"
#include "api/v1/call.h"

namespace unclone::api::envd {

Refusal refusal_of(const Error& error) {
  switch (error.fault) {
    case Fault::invalid:
      return {400, "invalid_argument", error.message};
    case Fault::conflict:
    case Fault::refused:
      return {400, "failed_precondition", error.message};
    case Fault::anonymous:
      return {401, "unauthenticated", error.message};
    case Fault::denied:
      return {403, "permission_denied", error.message};
    case Fault::not_found:
      return {404, "not_found", error.message};
    case Fault::too_large:
      // Not resource_exhausted, which the SDKs report as a rate limit that will pass.
      return {400, "out_of_range", error.message};
    case Fault::busy:
    case Fault::no_memory:
    case Fault::over_quota:
      return {429, "resource_exhausted", error.message};
    case Fault::no_space:
      return {507, "resource_exhausted", error.message};
    case Fault::unavailable:
      return {503, "unavailable", error.message};
    case Fault::timeout:
      return {504, "deadline_exceeded", error.message};
    default:
      return {500, "internal", error.message};
  }
}

Refusal not_running(const Error& cause) {
  // The SDKs look for "was not found", to tell this from a fault of the network.
  return {502, "unavailable", "a running sandbox was not found: " + cause.message};
}

http::Response refuse(const Refusal& refusal, Style style) {
  // A stream's errors are in its body. These are what a gateway before it would answer.
  const bool of_a_gateway = refusal.status == 401 || refusal.status == 429 ||
                            refusal.status == 502 || refusal.status == 503;
  if (style == Style::stream && !of_a_gateway)
    return {200, {{"Content-Type", "application/connect+json"}}, error_envelope(refusal)};
  const Json code = style == Style::unary ? Json(refusal.code) : Json(refusal.status);
  return v1::json_response({{"code", code}, {"message", refusal.message}}, refusal.status);
}

std::string error_envelope(const Refusal& refusal) {
  return envelope(to_text({{"error", {{"code", refusal.code}, {"message", refusal.message}}}}),
                  Flags::end_of_stream);
}

}  // namespace unclone::api::envd
