#include "api/e2b/routes.h"

namespace unclone::api::e2b {

Result<void> refuse_fields(const Fields& body, Fields::Names names) {
  for (const std::string_view name : names) {
    const Json* const value = body.find(name);
    if (value != nullptr && !value->empty()) return unsupported(fmt::format("the option {}", name));
  }
  return {};
}

Result<void> refuse_false(const Fields& body, std::string_view name, std::string_view what) {
  if (TRY(body.flag(name)).value_or(true)) return {};
  return unsupported(fmt::format("{} ({}: false)", what, name));
}

Result<void> refuse_idempotency_key(const Call& call) {
  if (!call.request.headers.contains("idempotency-key")) return {};
  return unsupported("an Idempotency-Key for any call but create");
}

Result<std::int64_t> read_page_size(const Call& call) {
  return static_cast<std::int64_t>(TRY(call.number("limit", 1, 1000)).value_or(100));
}

Response page_response(const Json& items, const std::optional<std::string>& next) {
  Response response = json_response(items);
  if (next) response.headers["X-Next-Token"] = *next;
  return response;
}

Result<SandboxRecord> living_sandbox(const Call& call) {
  SandboxRecord record = TRY(call.sandbox());
  if (record.state == State::running || record.state == State::parked) return record;
  return fail(Fault::not_found, "{}", service::wrong_state(record).value().message);
}

}  // namespace unclone::api::e2b
