// A sign of life during work that may take long.
#pragma once

#include <functional>
#include <string>
#include <thread>

namespace unclone::cli {

/// A line on standard error, if that is a terminal: from a second after this is made, until it is
/// dropped. Results are printed after that.
class Activity {
 public:
  /// The line ends with the time so far. `describe` is called on another thread.
  explicit Activity(std::function<std::string()> describe);
  explicit Activity(const std::string& what) : Activity([what] { return what; }) {}
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;
  ~Activity();

 private:
  std::jthread painter_;
};

auto while_showing(const std::string& what, const auto& work) {
  const Activity activity(what);
  return work();
}

}  // namespace unclone::cli
