// The builds that E2B's SDKs have asked for, with their logs. All of it is in memory, as a log may
// show secrets. The catalog hears of a build only when it has succeeded.
#pragma once

#include <array>
#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "base/progress.h"
#include "image/recipe.h"

namespace unclone::api::builder {

enum class LogLevel : std::uint8_t { debug, info, warn, error };
constexpr std::array<std::string_view, 4> names_of(LogLevel /*any*/) {
  return {"debug", "info", "warn", "error"};
}

enum class Status : std::uint8_t { waiting, building, ready, error };
constexpr std::array<std::string_view, 4> names_of(Status /*any*/) {
  return {"waiting", "building", "ready", "error"};
}

struct LogEntry {
  std::int64_t time = 0;
  LogLevel level = LogLevel::info;
  std::string stage;
  std::string message;
};

/// What the first of a build's calls says.
struct Order {
  std::string id;
  std::string tenant;
  /// Its name and sizes.
  image::Recipe recipe;
  std::vector<std::string> tags;
};

/// Any thread may use it.
class Build {
 public:
  /// Of the steps' output. The rest is left out, but an error still quotes its end.
  static constexpr std::size_t kLargestLog = 4 * kMiB;

  struct Query {
    LogLevel least = LogLevel::debug;
    /// Entries on the near side of this time are passed over, and then `offset` more.
    std::optional<std::int64_t> from;
    bool backward = false;
    std::size_t offset = 0;
    std::size_t limit = 0;
  };
  struct Report {
    Status status = Status::waiting;
    std::vector<LogEntry> entries;
    /// With the status error.
    LogEntry failure;
  };

  explicit Build(Order order) : order_(std::move(order)) {}

  const Order& order() const { return order_; }
  /// `launch` is called unless the build has begun, and it has once that succeeds.
  Result<void> begin(const std::function<Result<void>()>& launch);
  void enter(const std::string& stage);
  void tell(Tell kind, std::string_view text);
  void end(const Result<void>& outcome);

  Report report(const Query& query) const;
  std::size_t log_size() const;
  /// Since when it has been waiting or over. Empty while it is building.
  std::optional<Clock::time_point> idle_since() const;

 private:
  void add(LogLevel level, std::string message);

  const Order order_;
  mutable std::mutex mutex_;
  Status status_ = Status::waiting;
  Clock::time_point idle_since_ = Clock::now();
  std::string stage_;
  std::vector<LogEntry> log_;
  std::size_t log_size_ = 0;
  bool is_log_full_ = false;
};

class BuildTable {
 public:
  // Past any of these, a tenant's oldest builds that are not under way are forgotten.
  static constexpr std::size_t kMostBuilds = 1024;
  static constexpr std::size_t kMostLogBytes = 64 * kMiB;
  static constexpr std::chrono::hours kLongestKept{24};

  void add(Order order);
  /// Null if it is not known.
  std::shared_ptr<Build> find(const std::string& tenant, const std::string& id);

 private:
  using Builds = std::list<std::shared_ptr<Build>>;

  static void trim(Builds& builds);

  std::mutex mutex_;
  /// By tenant, oldest first.
  std::map<std::string, Builds> builds_;
};

}  // namespace unclone::api::builder
