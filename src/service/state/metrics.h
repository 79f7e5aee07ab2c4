// The daemon's Prometheus metrics.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/deadline.h"

namespace prometheus {
class Registry;
}

namespace unclone::service {

class Metrics {
 public:
  Metrics();

  void count_event(const std::string& type, bool ok, std::optional<Clock::duration> took);
  void count_request(unsigned status);
  void count_searched(std::uint64_t bytes);
  void set_gauge(const std::string& name, const std::string& help,
                 const std::map<std::string, std::string>& labels, double value);

  /// In Prometheus's text format.
  std::string render() const;

 private:
  std::shared_ptr<prometheus::Registry> registry_;
};

}  // namespace unclone::service
