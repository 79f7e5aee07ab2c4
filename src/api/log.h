// The daemon's log: one JSON object a line. It never gets a body, a query or a header.
#pragma once

#include <memory>

#include "api/json.h"
#include "service/state/events.h"

namespace spdlog {
class logger;  // NOLINT(readability-identifier-naming)
}

namespace unclone::api {

enum class Level : std::uint8_t { info, warning };

class Log {
 public:
  /// To a file that is rotated, or with an empty path to standard error.
  static Result<Log> open(const Path& file);

  void write(Level level, std::string_view message, const Json& fields = Json::object()) const;
  void write_request(Level level, std::string_view route, unsigned status, Clock::duration took,
                     const Json& more) const;
  void write_event(const service::Event& event) const;

 private:
  explicit Log(std::shared_ptr<spdlog::logger> logger) : logger_(std::move(logger)) {}

  std::shared_ptr<spdlog::logger> logger_;
};

}  // namespace unclone::api
