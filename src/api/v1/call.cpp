#include "api/v1/call.h"

#include "http/errors.h"

namespace unclone::api::v1 {

std::optional<std::string> Call::query(std::string_view name) const {
  const auto found = request.query.find(name);
  return found == request.query.end() ? std::nullopt : std::optional(found->second);
}

Result<std::string> Call::required(std::string_view name) const {
  if (std::string value = query(name).value_or(""); !value.empty()) return value;
  return fail(Fault::invalid, "the parameter '{}' is missing", name);
}

Result<bool> Call::flag(std::string_view name) const {
  return about(name, parse_truth(query(name).value_or("false")));
}

Result<std::optional<std::uint64_t>> Call::number(std::string_view name, std::uint64_t least,
                                                  std::uint64_t most) const {
  const std::optional<std::string> text = query(name);
  if (!text) return std::nullopt;
  const std::optional<std::uint64_t> value = parse_number<std::uint64_t>(*text);
  if (value && *value >= least && *value <= most) return value;
  return fail(Fault::invalid, "{} must be a whole number from {} to {}", name, least, most);
}

Result<catalog::SandboxRecord> Call::sandbox() const {
  return find_sandbox(queries, caller, slots.at(0));
}

Result<std::shared_ptr<service::Instance>> Call::instance() const {
  const catalog::SandboxRecord record = TRY(sandbox());
  if (record.state != catalog::State::running) return service::wrong_state(record);
  if (auto found = instances.find(record.id)) return found;
  // It is in the middle of a change of state, which ends when its lock does.
  return TRY(sandbox_locks.lock(record.id, {catalog::State::running})).instance;
}

Response json_response(const Json& body, unsigned status) {
  return {status, {{"Content-Type", "application/json"}}, to_text(body)};
}

Response line_stream(std::shared_ptr<http::Source> source) {
  return {200, {{"Content-Type", "application/x-ndjson"}}, {}, std::move(source)};
}

Json error_json(const Error& error) {
  return {{"code", http::form_of(error.fault).code}, {"message", error.message}};
}

std::string error_line(const Error& error) {
  return to_text({{"type", "error"}, {"error", error_json(error)}});
}

}  // namespace unclone::api::v1
