#include "service/state/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

namespace unclone::service {

// Registering a name again finds the family that is already there.
Metrics::Metrics() : registry_(std::make_shared<prometheus::Registry>()) {}

void Metrics::count_event(const std::string& type, bool ok, std::optional<Clock::duration> took) {
  prometheus::BuildCounter()
      .Name("unclone_events_total")
      .Help("Events, by type and outcome")
      .Register(*registry_)
      .Add({{"type", type}, {"outcome", ok ? "ok" : "failed"}})
      .Increment();
  if (!ok || !took) return;
  const prometheus::Histogram::BucketBoundaries seconds = {.005, .01, .025, .05, .1, .25,
                                                           .5,   1,   2.5,  5,   10, 30};
  prometheus::BuildHistogram()
      .Name("unclone_event_seconds")
      .Help("Restores, renewals, and the pauses of captures")
      .Register(*registry_)
      .Add({{"type", type}}, seconds)
      .Observe(std::chrono::duration<double>(*took).count());
}

void Metrics::count_request(unsigned status) {
  prometheus::BuildCounter()
      .Name("unclone_http_requests_total")
      .Help("API requests, by status")
      .Register(*registry_)
      .Add({{"status", std::to_string(status)}})
      .Increment();
}

void Metrics::count_searched(std::uint64_t bytes) {
  prometheus::BuildCounter()
      .Name("unclone_searched_bytes_total")
      .Help("Memory and disk that captures have searched for issued secrets")
      .Register(*registry_)
      .Add({})
      .Increment(static_cast<double>(bytes));
}

void Metrics::set_gauge(const std::string& name, const std::string& help,
                        const std::map<std::string, std::string>& labels, double value) {
  prometheus::BuildGauge().Name(name).Help(help).Register(*registry_).Add(labels).Set(value);
}

std::string Metrics::render() const {
  return prometheus::TextSerializer().Serialize(registry_->Collect());
}

}  // namespace unclone::service
