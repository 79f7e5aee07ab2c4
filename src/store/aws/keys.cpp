#include "store/aws/keys.h"

#include <pugixml.hpp>

#include <nlohmann/json.hpp>

#include "base/text/units.h"
#include "store/back_ends/s3_xml.h"

namespace unclone::store::aws {
namespace {

/// Never 0, which stands for keys that do not expire.
Result<std::int64_t> parse_expiry(std::string text) {
  const Result<std::int64_t> time = parse_time(std::move(text));
  if (time) return std::max<std::int64_t>(*time, 1);
  return fail(Fault::invalid, "the answer has no Expiration such as 2030-01-31T12:00:00Z");
}

Result<nlohmann::json> parse_object(std::string_view json) {
  nlohmann::json object = nlohmann::json::parse(json, nullptr, false);
  if (!object.is_object()) return fail(Fault::invalid, "the answer is not a JSON object");
  return object;
}

/// Empty unless the field is a string.
std::string text_of(const nlohmann::json& object, const char* name) {
  const auto found = object.find(name);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

Keys keys_in(const nlohmann::json& object, const char* token_name) {
  return {Secret(text_of(object, "AccessKeyId")), Secret(text_of(object, "SecretAccessKey")),
          Secret(text_of(object, token_name))};
}

}  // namespace

bool are_same(const Keys& one, const Keys& other) {
  return one.id.reveal() == other.id.reveal() && one.secret.reveal() == other.secret.reveal() &&
         one.session_token.reveal() == other.session_token.reveal() && one.expiry == other.expiry;
}

Result<void> check_one_line(std::string_view what, const Secret& value) {
  const auto breaks = [](char c) { return c == '\r' || c == '\n' || c == '\0'; };
  if (std::ranges::none_of(value.reveal(), breaks)) return {};
  return fail(Fault::invalid, "{} has a line break or a zero byte in it", what);
}

Result<Keys> checked(Keys keys) {
  if (keys.id.reveal().empty()) return fail(Fault::invalid, "the access key's ID is missing");
  if (keys.secret.reveal().empty()) return fail(Fault::invalid, "the secret key is missing");
  TRY(check_one_line("the access key's ID", keys.id));
  TRY(check_one_line("the secret key", keys.secret));
  TRY(check_one_line("the session token", keys.session_token));
  return keys;
}

Result<Keys> parse_role_keys(std::string_view json) {
  const nlohmann::json object = TRY(parse_object(json));
  // EC2 tells of a role that it may not assume with status 200.
  if (const std::string code = text_of(object, "Code"); is_error_code(code) && code != "Success")
    return fail(Fault::denied, "the answer is {}", code);
  Keys keys = TRY(checked(keys_in(object, "Token")));
  keys.expiry = TRY(parse_expiry(text_of(object, "Expiration")));
  return keys;
}

Result<Keys> parse_process_keys(std::string_view json) {
  const nlohmann::json object = TRY(parse_object(json));
  if (const auto version = object.find("Version"); version == object.end() || *version != 1)
    return fail(Fault::invalid, "the answer's Version is not 1");
  Keys keys = TRY(checked(keys_in(object, "SessionToken")));
  if (const auto expiry = object.find("Expiration"); expiry != object.end() && !expiry->is_null())
    keys.expiry = TRY(parse_expiry(text_of(object, "Expiration")));
  return keys;
}

Result<Keys> parse_sts_keys(std::string_view xml) {
  pugi::xml_document document;
  const bool whole = document.load_buffer(xml.data(), xml.size());
  const pugi::xml_node found =
      document.document_element().child("AssumeRoleWithWebIdentityResult").child("Credentials");
  if (!whole || found.empty()) return fail(Fault::invalid, "the answer holds no credentials");
  const std::int64_t expiry = TRY(parse_expiry(found.child_value("Expiration")));
  return checked({Secret(found.child_value("AccessKeyId")),
                  Secret(found.child_value("SecretAccessKey")),
                  Secret(found.child_value("SessionToken")), expiry});
}

}  // namespace unclone::store::aws
