// One line from an MCP client, as JSON-RPC.
#pragma once

#include <vector>

#include "api/json.h"
#include "base/result.h"

namespace unclone::cli::mcp {

using api::Json;

enum class ErrorCode : std::int16_t {
  parse = -32700,
  invalid_request = -32600,
  unknown_method = -32601,
  invalid_params = -32602,
  unsupported_version = -32022,
};

struct Message {
  /// Null in a notification, and where it could not be read.
  Json id;
  std::string method;
  /// Always an object, and so is its `_meta`.
  Json params;
  /// If set, this is all that can be answered.
  std::optional<std::pair<ErrorCode, std::string>> problem;
};

struct Line {
  std::vector<Message> messages;
  bool is_batch = false;
};

inline Message read_message(Json object) {
  Message message;
  const auto refuse = [&](const char* why) {
    message.problem = {ErrorCode::invalid_request, why};
    return std::move(message);
  };
  if (!object.is_object()) return refuse("a message must be an object");
  if (object.contains("id")) {
    if (!object["id"].is_string() && !object["id"].is_number_integer())
      return refuse("id must be a string or a whole number");
    message.id = object["id"];
  }
  if (object["jsonrpc"] != "2.0" || !object["method"].is_string())
    return refuse(R"(a message must have "jsonrpc": "2.0" and a method)");
  message.method = object["method"];
  message.params = std::move(object["params"]);
  if (!message.params.is_null() && !message.params.is_object())
    return refuse("params must be an object");
  if (!message.params["_meta"].is_object()) message.params["_meta"] = Json::object();
  return message;
}

inline Line read_line(std::string_view text) {
  constexpr int kDeepest = 64;
  constexpr std::size_t kMostParts = 20'000;
  std::size_t parts = 0;
  const auto within_limits = [&](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    if (depth > kDeepest || ++parts > kMostParts) throw std::length_error("limits");
    return true;
  };
  const auto refuse = [](std::string why) {
    return Line{{Message{.problem = {{ErrorCode::parse, std::move(why)}}}}};
  };
  Json whole;
  try {
    whole = Json::parse(text, within_limits, false);
  } catch (const std::length_error&) {
    return refuse(fmt::format("the message nests deeper than {} levels, or has more than {} parts",
                              kDeepest, kMostParts));
  }
  if (whole.is_discarded()) return refuse("the line is not JSON in UTF-8");
  if (!whole.is_array() || whole.empty()) return {{read_message(std::move(whole))}};
  Line batch{.is_batch = true};
  for (Json& item : whole) batch.messages.push_back(read_message(std::move(item)));
  return batch;
}

}  // namespace unclone::cli::mcp
