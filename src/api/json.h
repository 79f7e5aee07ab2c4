// JSON as the API writes it.
#pragma once

#include <string>

#include <nlohmann/json.hpp>

namespace unclone::api {

using Json = nlohmann::ordered_json;

/// Bytes that are not UTF-8, such as a guest may send, become U+FFFD.
inline std::string to_text(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace unclone::api
