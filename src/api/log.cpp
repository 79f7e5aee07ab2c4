#include "api/log.h"

#include <fcntl.h>

#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "base/io/fd.h"
#include "base/text/units.h"

namespace unclone::api {
namespace {

/// Drops what follows the last line break.
Result<void> cut_torn_line(const Path& path) {
  const Fd file = TRY(Fd::open(path, O_RDWR));
  std::string block(4 * kKiB, '\0');
  for (std::uint64_t end = TRY(file.size()); end > 0;) {
    const std::uint64_t start = end - std::min<std::uint64_t>(end, block.size());
    const std::size_t got = TRY(file.read_at(start, std::span(block).first(end - start)));
    const std::size_t last = std::string_view(block.data(), got).rfind('\n');
    if (last != std::string_view::npos) return file.resize(start + last + 1);
    end = start;
  }
  return file.resize(0);
}

/// A full disk takes only the start of a line, which the next line would then run on from.
class WholeLines final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  explicit WholeLines(Path file) : path_(std::move(file)) { open(); }

 protected:
  void sink_it_(const spdlog::details::log_msg& line) override {
    try {
      if (!file_) open();
      file_->log(line);
      file_->flush();
    } catch (const spdlog::spdlog_ex&) {
      file_.reset();  // After a rotation that failed it has no stream, and would write to none.
      best_effort(cut_torn_line(path_));
    }
  }
  void flush_() override {}

 private:
  void open() {
    best_effort(cut_torn_line(path_));
    file_ = std::make_unique<spdlog::sinks::rotating_file_sink_st>(path_, 16 * kMiB, 2);
    file_->set_pattern("%v");
  }

  Path path_;
  std::unique_ptr<spdlog::sinks::rotating_file_sink_st> file_;
};

}  // namespace

Result<Log> Log::open(const Path& file) {
  spdlog::sink_ptr sink = std::make_shared<spdlog::sinks::stderr_sink_mt>();
  try {
    if (!file.empty()) sink = std::make_shared<WholeLines>(file);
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

void Log::write_request(Level level, std::string_view route, unsigned status, Clock::duration took,
                        const Json& more) const {
  const std::chrono::duration<double, std::milli> milliseconds = took;
  Json fields = {{"route", route}, {"status", status}, {"took_ms", milliseconds.count()}};
  fields.update(more);
  write(level, "request", fields);
}

void Log::write_event(const service::Event& event) const {
  write(event.ok ? Level::info : Level::warning, "event", Json::parse(service::to_json(event)));
}

}  // namespace unclone::api
