// Another platform, as the contract in docs/reference/audit-drivers.md shows it.
//
// Neither the driver nor what is behind it is trusted. Any thread may make calls.
#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "base/deadline.h"
#include "base/progress.h"
#include "base/result.h"

namespace unclone::audit {

/// Owns whatever is created through it.
class Driver {
 public:
  /// `timeout` is for each call.
  Driver(Path program, Milliseconds timeout, Progress progress)
      : program_(std::move(program)), timeout_(timeout), progress_(std::move(progress)) {}
  Driver(Driver&&) = delete;
  ~Driver() { remove_all(); }

  std::string name() const { return program_.filename(); }

  // Each returns the ID of what it made.
  Result<std::string> prepare(const std::string& template_name);
  Result<std::string> snapshot(const std::string& sandbox);
  Result<std::string> clone(const std::string& snapshot);

  /// Runs a script with the sandbox's sh, requires success, and returns the output.
  Result<std::string> execute(const std::string& sandbox, const std::string& script,
                              std::string_view input = {}) const;

  Result<void> remove_sandbox(const std::string& sandbox);

  /// Works after a stop signal too. Returns what would not go, having told the user of it.
  std::vector<std::string> remove_all();

 private:
  struct Creation {
    std::string kind;
    std::string id;
    bool operator==(const Creation&) const = default;
  };

  Result<std::string> create(const std::string& kind, const std::string& operation,
                             const std::string& from);
  Result<void> remove(const Creation& creation);

  Path program_;
  Milliseconds timeout_;
  Progress progress_;
  std::mutex mutex_;
  std::vector<Creation> created_;
};

}  // namespace unclone::audit
