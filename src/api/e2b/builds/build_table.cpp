#include "api/e2b/builds/build_table.h"

#include "api/e2b/builds/translation.h"
#include "base/text/text.h"

namespace unclone::api::builder {

Result<void> Build::begin(const std::function<Result<void>()>& launch) {
  const std::scoped_lock lock(mutex_);
  // An SDK repeats a call whose answer it did not get.
  if (status_ != Status::waiting) return {};
  TRY(launch());
  status_ = Status::building;
  stage_ = kBaseStage;
  return {};
}

void Build::enter(const std::string& stage) {
  const std::scoped_lock lock(mutex_);
  stage_ = stage;
}

void Build::tell(Tell kind, std::string_view text) {
  constexpr std::size_t kLongestEntry = 4096;
  const std::scoped_lock lock(mutex_);
  if (kind != Tell::detail || log_size_ < kLargestLog) {
    add(kind == Tell::warning ? LogLevel::warn : LogLevel::info,
        printable(text.substr(0, kLongestEntry)));
  } else if (!std::exchange(is_log_full_, true)) {
    add(LogLevel::warn,
        fmt::format("the steps' output past {} is left out", format_size(kLargestLog)));
  }
}

void Build::end(const Result<void>& outcome) {
  const std::scoped_lock lock(mutex_);
  add(outcome ? LogLevel::info : LogLevel::error,
      outcome ? fmt::format("template {} is ready", order_.recipe.name) : outcome.error().message);
  status_ = outcome ? Status::ready : Status::error;
  idle_since_ = Clock::now();
}

void Build::add(LogLevel level, std::string message) {
  log_size_ += sizeof(LogEntry) + message.size();
  log_.push_back({wall_clock_ms(), level, stage_, std::move(message)});
}

Build::Report Build::report(const Query& query) const {
  const std::scoped_lock lock(mutex_);
  Report report{status_, {}, status_ == Status::error ? log_.back() : LogEntry()};
  std::size_t passed = 0;
  for (std::size_t at = 0; at < log_.size() && report.entries.size() < query.limit; ++at) {
    const LogEntry& entry = log_[query.backward ? log_.size() - 1 - at : at];
    const std::int64_t from = query.from.value_or(entry.time);
    if (entry.level < query.least || (query.backward ? entry.time > from : entry.time < from))
      continue;
    if (passed++ >= query.offset) report.entries.push_back(entry);
  }
  return report;
}

std::size_t Build::log_size() const {
  const std::scoped_lock lock(mutex_);
  return log_size_;
}

std::optional<Clock::time_point> Build::idle_since() const {
  const std::scoped_lock lock(mutex_);
  return status_ == Status::building ? std::nullopt : std::optional(idle_since_);
}

void BuildTable::add(Order order) {
  const std::scoped_lock lock(mutex_);
  Builds& own = builds_[order.tenant];
  own.push_back(std::make_shared<Build>(std::move(order)));
  trim(own);
}

std::shared_ptr<Build> BuildTable::find(const std::string& tenant, const std::string& id) {
  const std::scoped_lock lock(mutex_);
  for (const std::shared_ptr<Build>& build : builds_[tenant]) {
    if (build->order().id == id) return build;
  }
  return nullptr;
}

void BuildTable::trim(Builds& builds) {
  std::size_t count = builds.size();
  std::size_t bytes = 0;
  for (const std::shared_ptr<Build>& build : builds) bytes += build->log_size();
  builds.remove_if([&](const std::shared_ptr<Build>& build) {
    const std::optional<Clock::time_point> since = build->idle_since();
    const std::size_t own = build->log_size();
    const bool is_over_limit = count > kMostBuilds || (bytes > kMostLogBytes && own > 0);
    if (!since || (!is_over_limit && time_since(*since) < kLongestKept)) return false;
    --count;
    bytes -= std::min(bytes, own);
    return true;
  });
}

}  // namespace unclone::api::builder
