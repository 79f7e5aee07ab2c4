#include "api/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "base/units.h"

namespace unclone::api {

Result<Log> Log::open(const Path& file) {
  spdlog::sink_ptr sink = std::make_shared<spdlog::sinks::stderr_sink_mt>();
  try {
    if (!file.empty())
      sink = std::make_shared<spdlog::sinks::rotating_file_sink_mt>(file, 16 * kMiB, 2);
  } catch (const spdlog::spdlog_ex& error) {
    return fail(Fault::internal, "cannot open the log: {}", error.what());
  }
  auto logger = std::make_shared<spdlog::logger>("unclone", std::move(sink));
  logger->set_pattern("%v");
  logger->flush_on(spdlog::level::info);
  return Log(std::move(logger));
}

void Log::write(Level level, std::string_view message, const Json& fields) const {
  Json line = {{"time", format_time(wall_clock_ms())},
               {"level", level == Level::info ? "info" : "warning"},
               {"message", message}};
  line.update(fields);
  logger_->log(spdlog::level::info, spdlog::string_view_t(trim(to_text(line))));
}

void Log::write_event(const service::Event& event) const {
  write(event.ok ? Level::info : Level::warning, "event", Json::parse(service::to_json(event)));
}

}  // namespace unclone::api
