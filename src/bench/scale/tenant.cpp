#include "bench/scale/tenant.h"

#include <atomic>
#include <future>

#include "base/io/wait.h"
#include "base/process/parallel.h"
#include "bench/first_output.h"

namespace unclone::bench {
namespace {

constexpr std::size_t kFlooders = 32;

/// Runs `job` in a flood that is well under way. Records the flood's rate.
Result<void> during_flood(const Tenant& flooder, const std::string& prefix, Report& report,
                          const std::function<Result<void>()>& job) {
  std::atomic<bool> is_over = false;
  std::atomic<std::size_t> rounds = 0;
  const auto flood = [&](std::size_t /*number*/) {
    const Tenant client = flooder.another();
    Result<void> outcome;
    for (Report unread(""); outcome && !is_over; ++rounds)
      outcome = client.time_round(unread, "", "");
    is_over = true;
    return outcome;
  };
  auto flooding =
      std::async(std::launch::async, [&] { return in_parallel(kFlooders, kFlooders, flood); });
  while (rounds < kFlooders / 4 && !is_over) best_effort(back_off(10ms));
  const std::size_t before = rounds;
  const Result<Clock::duration> took = timed(job);
  const auto done = static_cast<double>(rounds - before);
  is_over = true;
  TRY(flooding.get());
  report.record(prefix + "flood", "rounds a second",
                done / std::chrono::duration<double>(TRY(took)).count());
  return {};
}

}  // namespace

Result<Tenant> Tenant::enrol(service::Service& service, const catalog::Template& built) {
  const Secret key = TRY(service.access.make_key(built.tenant)).second;
  return Tenant(api::Client::to_socket(service.config.socket()),
                fmt::format("X-API-Key: {}", key.reveal()), built.name());
}

Result<SandboxId> Tenant::create() const {
  const api::Json body = {{"template", template_name_}};
  return SandboxId::parse(
      TRY(client_.call({"POST", {"sandboxes"}, {}, body, {header_}})).value("id", ""));
}

Result<void> Tenant::exec(const SandboxId& id) const {
  return run_quick_command(client_, id, {header_});
}

Result<void> Tenant::list() const {
  return without_value(client_.call({"GET", {"sandboxes"}, {{"limit", "20"}}, {}, {header_}}));
}

Result<void> Tenant::remove(const SandboxId& id) const {
  return without_value(client_.call({"DELETE", {"sandboxes", id.text}, {}, {}, {header_}}));
}

Result<SnapshotId> Tenant::checkpoint(const SandboxId& id) const {
  return SnapshotId::parse(
      TRY(client_.call({"POST", {"sandboxes", id.text, "checkpoint"}, {}, {}, {header_}}))
          .value("id", ""));
}

Result<void> Tenant::remove(const SnapshotId& id) const {
  return without_value(client_.call({"DELETE", {"snapshots", id.text}, {}, {}, {header_}}));
}

Result<void> Tenant::time_round(Report& report, const std::string& prefix,
                                const std::string& suffix) const {
  const Clock::time_point start = Clock::now();
  const SandboxId id = TRY(create());
  report.record(prefix + "create" + suffix, Clock::now() - start);
  report.record(prefix + "exec" + suffix, TRY(timed([&] { return exec(id); })));
  report.record(prefix + "list" + suffix, TRY(timed([&] { return list(); })));
  report.record(prefix + "remove" + suffix, TRY(timed([&] { return remove(id); })));
  report.record(prefix + "round" + suffix, Clock::now() - start);
  return {};
}

Result<void> measure_flood(const Tenant& quiet, const Tenant& flooder, std::size_t samples,
                           const std::string& prefix, Report& report) {
  const std::size_t turns = std::clamp<std::size_t>(samples / 10, 1, 10);
  const auto time_rounds = [&](const std::string& suffix) -> Result<void> {
    for (std::size_t round = 0; round < samples / turns; ++round) {
      TRY(back_off(10ms));
      TRY(quiet.time_round(report, prefix + "quiet_", suffix));
    }
    return {};
  };
  for (std::size_t turn = 0; turn < turns; ++turn) {
    TRY(time_rounds("_alone"));
    TRY(during_flood(flooder, prefix, report, [&] { return time_rounds("_in_flood"); }));
  }
  for (const std::string& name : {prefix + "quiet_create", prefix + "quiet_round"})
    report.compare_tails(name + "_p99_flood_vs_alone", name + "_in_flood", name + "_alone", 2);
  return {};
}

}  // namespace unclone::bench
