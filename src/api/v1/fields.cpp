#include "api/v1/fields.h"

#include "base/process/environment.h"
#include "base/text/units.h"

namespace unclone::api::v1 {
namespace {

constexpr int kDeepestNesting = 8;
constexpr std::size_t kMostValues = 20'000;

}  // namespace

bool is_plain_text(const Json& value) {
  return value.is_string() && value.get_ref<const std::string&>().find('\0') == std::string::npos;
}

Result<void> check_known(std::string_view kind, std::string_view name,
                         std::span<const std::string_view> known) {
  if (std::ranges::count(known, name) != 0) return {};
  const std::string shown = printable(name.substr(0, 64));
  const std::optional<std::string_view> meant = nearest(shown, known);
  return fail(Fault::invalid, "unknown {} '{}'{}", kind, shown,
              meant ? fmt::format("; did you mean '{}'?", *meant) : "");
}

Result<Fields> Fields::parse(std::string_view body, Names known) {
  if (trim(body).empty()) return Fields(Json::object());
  std::size_t values = 0;
  const auto within_limits = [&](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    if (depth > kDeepestNesting || ++values > kMostValues) throw std::length_error("limits");
    return true;
  };
  try {
    return from(Json::parse(body, within_limits), "the body", known);
  } catch (const Json::parse_error& error) {
    // The library's own message quotes the body, which may hold a secret.
    return fail(Fault::invalid, "the body is not valid JSON, at byte {}", error.byte);
  } catch (const Json::out_of_range&) {
    return fail(Fault::invalid, "the body holds a number that is too large");
  } catch (const std::length_error&) {
    return fail(Fault::invalid, "the body nests deeper than {} levels, or has more than {} parts",
                kDeepestNesting, kMostValues);
  }
}

Result<Fields> Fields::from(Json object, std::string_view what, Names known) {
  if (!object.is_object()) return fail(Fault::invalid, "{} must be a JSON object", what);
  for (const auto& field : object.items()) TRY(check_known("field", field.key(), known));
  return Fields(std::move(object));
}

const Json* Fields::find(std::string_view name) const {
  const auto found = object_.find(std::string(name));
  return found == object_.end() || found->is_null() ? nullptr : &*found;
}

bool Fields::is_null(std::string_view name) const {
  return object_.contains(std::string(name)) && find(name) == nullptr;
}

std::string Fields::canonical() const {
  return nlohmann::json::parse(to_text(object_)).dump();  // Which sorts the keys.
}

Result<std::optional<std::string>> Fields::text(std::string_view name, std::size_t longest) const {
  const Json* const value = find(name);
  if (value == nullptr) return std::nullopt;
  if (is_plain_text(*value) && value->get_ref<const std::string&>().size() <= longest)
    return value->get<std::string>();
  return fail(Fault::invalid, "{} must be a string of up to {} bytes, with no NUL", name, longest);
}

Result<std::optional<bool>> Fields::flag(std::string_view name) const {
  const Json* const value = find(name);
  if (value == nullptr) return std::nullopt;
  if (value->is_boolean()) return std::optional(value->get<bool>());
  return fail(Fault::invalid, "{} must be true or false", name);
}

Result<std::optional<std::int64_t>> Fields::number(std::string_view name, std::int64_t least,
                                                   std::int64_t most) const {
  const Json* const value = find(name);
  if (value == nullptr) return std::nullopt;
  const double given = value->is_number() ? value->get<double>() : NAN;
  if (given == std::floor(given) && given >= static_cast<double>(least) &&
      given <= static_cast<double>(most)) {
    return static_cast<std::int64_t>(given);
  }
  return fail(Fault::invalid, "{} must be a whole number from {} to {}", name, least, most);
}

Result<std::optional<Milliseconds>> Fields::seconds(std::string_view name) const {
  constexpr double kTenYears = 315'360'000;
  const Json* const value = find(name);
  if (value == nullptr) return std::nullopt;
  const double given = value->is_number() ? value->get<double>() : NAN;
  if (given > 0 && given <= kTenYears)
    return std::chrono::ceil<Milliseconds>(std::chrono::duration<double>(given));
  return fail(Fault::invalid, "{} must be a number above 0, and at most {:.0f}", name, kTenYears);
}

Result<std::optional<Fields>> Fields::object(std::string_view name, Names known) const {
  const Json* const value = find(name);
  if (value == nullptr) return std::nullopt;
  return TRY(from(*value, name, known));
}

Result<std::vector<std::pair<std::string, std::string>>> Fields::pairs(std::string_view name,
                                                                       std::size_t most) const {
  std::vector<std::pair<std::string, std::string>> found;
  const Json* const value = find(name);
  if (value == nullptr) return found;
  if (!value->is_object() || value->size() > most || !std::ranges::all_of(*value, is_plain_text)) {
    return fail(Fault::invalid, "{} must be an object of up to {} strings, with no NUL", name,
                most);
  }
  for (const auto& entry : value->items())
    found.emplace_back(entry.key(), entry.value().get<std::string>());
  return found;
}

Result<std::vector<std::string>> Fields::environment(std::string_view name) const {
  constexpr std::size_t kLargest = 120 * kKiB;  // Linux takes no single entry of 128 KiB.
  std::vector<std::string> entries;
  std::size_t size = 0;
  for (const auto& [variable, value] : TRY(pairs(name, 1024))) {
    size += entries.emplace_back(TRY(about(name, environment_entry(variable, value)))).size();
  }
  if (size > kLargest)
    return fail(Fault::invalid, "{} is larger than {}", name, format_size(kLargest));
  return entries;
}

}  // namespace unclone::api::v1
