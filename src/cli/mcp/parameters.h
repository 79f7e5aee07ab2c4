// A tool's parameters. One list gives the schema that a model reads, and the check of its calls.
#pragma once

#include <vector>

#include "api/v1/fields.h"

namespace unclone::cli::mcp {

using api::Json;

/// The fallback of a number that must be given.
inline constexpr int kRequiredNumber = -1;

struct Parameter {
  bool is_required() const { return fallback.is_null() || fallback == kRequiredNumber; }

  const char* name;
  std::string description;
  /// What a call gets that leaves it out. This is also its type: a string, a number or a flag.
  /// Null makes it a string that must be given.
  Json fallback;
  std::int64_t least = 0;
  std::int64_t most = std::int64_t{1} << 53;
};

using Parameters = std::vector<Parameter>;

inline Json input_schema(const Parameters& parameters) {
  Json properties = Json::object();
  Json required = Json::array();
  for (const Parameter& parameter : parameters) {
    const auto& [name, description, fallback, least, most] = parameter;
    Json& property = properties[name] = {{"type", "string"}, {"description", description}};
    if (fallback.is_boolean()) property["type"] = "boolean";
    if (fallback.is_number())
      property.update({{"type", "integer"}, {"minimum", least}, {"maximum", most}});
    if (parameter.is_required()) required.push_back(name);
    if (!parameter.is_required()) property["default"] = fallback;
  }
  return {{"type", "object"},
          {"properties", std::move(properties)},
          {"required", std::move(required)},
          {"additionalProperties", false}};
}

inline Result<Json> checked_value(const Parameter& parameter, Json value) {
  const auto& [name, description, fallback, least, most] = parameter;
  if (value.is_null() && parameter.is_required())
    return fail(Fault::invalid, "{} is missing", name);
  if (value.is_null()) return fallback;
  if (fallback.is_boolean()) {
    if (!value.is_boolean()) return fail(Fault::invalid, "{} must be true or false", name);
  } else if (fallback.is_number()) {
    const double number = value.is_number() ? value.get<double>() : NAN;
    if (number != std::floor(number) || number < static_cast<double>(least) ||
        number > static_cast<double>(most)) {
      return fail(Fault::invalid, "{} must be a whole number from {} to {}", name, least, most);
    }
    value = static_cast<std::int64_t>(number);
  } else if (!value.is_string()) {
    return fail(Fault::invalid, "{} must be a string", name);
  }
  return value;
}

/// The result has every parameter, with its type.
inline Result<Json> checked_arguments(const Parameters& parameters, Json given) {
  if (!given.is_object() && !given.is_null())
    return fail(Fault::invalid, "the arguments must be an object");
  std::vector<std::string_view> names;
  names.reserve(parameters.size());
  for (const Parameter& parameter : parameters) names.emplace_back(parameter.name);
  for (const auto& entry : given.items()) TRY(api::v1::check_known("argument", entry.key(), names));
  Json arguments = Json::object();
  for (const Parameter& parameter : parameters)
    arguments[parameter.name] = TRY(checked_value(parameter, std::move(given[parameter.name])));
  return arguments;
}

}  // namespace unclone::cli::mcp
