#include <array>

#include "base/process/parallel.h"
#include "bench/parts.h"
#include "catalog/descendant_slots.h"
#include "catalog/leases.h"
#include "catalog/sql/sqlite.h"

namespace unclone::bench {
namespace {

using catalog::SandboxRecord;
using catalog::State;

constexpr std::array<std::int64_t, 2> kSizes = {1'000, 100'000};
constexpr const char* kTenant = "tenant";
constexpr std::size_t kClients = 8;

/// Sandboxes of one tenant and one template, which is the worst for every index. Each has a label
/// and a descendant slot, and nine in ten are parked.
class FilledCatalog {
 public:
  static Result<FilledCatalog> make(const Plan& plan, const Path& file, std::int64_t size) {
    FilledCatalog filled;
    filled.size_ = size;
    const std::optional<config::FleetSettings>& fleet = plan.repository.settings.fleet;
    if (fleet) filled.database_ = TRY(open_scratch_postgres(fleet->database));
    if (!fleet) filled.database_ = TRY(catalog::open_sqlite(file));
    TRY(catalog::add_snapshot(*filled.database_, {.tenant = kTenant, .manifest = {filled.bake_}}));
    TRY(filled.multiply(TRY(filled.create())));
    // PostgreSQL does this by itself, in time.
    if (fleet) TRY(filled.database_->change("VACUUM ANALYZE sandboxes, labels, places"));
    return filled;
  }

  catalog::Database& database() const { return *database_; }

  /// The two transactions of a create.
  Result<SandboxId> create() const {
    const SandboxRecord record{.id = SandboxId::random(),
                               .tenant = kTenant,
                               .snapshot = bake_,
                               .created = wall_clock_ms(),
                               .details = {.labels = {{"role", "bench"}}}};
    TRY(database_->transact([&]() -> Result<void> {
      TRY(catalog::add_sandbox(*database_, record));
      return catalog::take_descendant_slot(*database_, bake_, record.id);
    }));
    TRY(catalog::amend_sandbox(*database_, record.id, [](SandboxRecord& started) {
      started.state = State::running;
      started.details.renewal.steps.assign(16, "a renewal step");
      return Result<void>();
    }));
    return record.id;
  }

  Result<void> get() const {
    TRY(catalog::get_sandbox(*database_, {fmt::format("sb_{}", 1 + (random_number() % size_))}));
    return {};
  }

  /// A page of 50 that run, from anywhere in the list.
  Result<void> list() const {
    const auto after = static_cast<std::int64_t>(random_number() % (size_ - 500));
    const std::size_t found =
        TRY(catalog::list_sandboxes(
                *database_,
                {.tenant = kTenant, .state = State::running, .after = {after, "sb_"}, .limit = 50}))
            .size();
    if (found == 50) return {};
    return fail(Fault::internal, "a page of the catalog has {} sandboxes", found);
  }

 private:
  Result<void> multiply(const SandboxId& model) const {
    constexpr std::int64_t kBatch = 10'000;
    for (std::int64_t first = 1; first <= size_; first += kBatch) {
      TRY(database_->change(
          "WITH RECURSIVE numbers (n) AS (SELECT $2 UNION ALL SELECT n + 1 FROM numbers WHERE n < "
          "$3) "
          "INSERT INTO sandboxes (id, tenant, state, template, snapshot, parked_in, created, "
          "memory, "
          "degraded, details) SELECT 'sb_' || n, tenant, CASE n % 10 WHEN 0 THEN 'running' ELSE "
          "'parked' END, template, snapshot, '', n, memory, 0, details FROM numbers, sandboxes "
          "WHERE id = $1",
          {model.text, first, std::min(first + kBatch - 1, size_)}));
    }
    TRY(catalog::remove_sandbox(*database_, model));
    TRY(database_->change(
        "INSERT INTO labels (sandbox, name, value) SELECT id, 'role', 'bench' FROM sandboxes"));
    return database_->change(
        "INSERT INTO places (sandbox, snapshot) SELECT id, snapshot FROM sandboxes");
  }

  std::shared_ptr<catalog::Database> database_;
  SnapshotId bake_ = SnapshotId::random();
  std::int64_t size_ = 0;
};

/// Records how many times a second `job` is done by that many clients.
Result<void> record_rate(Report& report, const std::string& figure, std::size_t times,
                         std::size_t clients, const std::function<Result<void>()>& job) {
  const Clock::time_point start = Clock::now();
  TRY(in_parallel(times, clients, [&](std::size_t /*number*/) { return job(); }));
  const std::chrono::duration<double> took = Clock::now() - start;
  report.record(figure, "a second", static_cast<double>(times) / took.count());
  return {};
}

Result<void> measure_operations(const FilledCatalog& filled, const std::string& suffix,
                                Report& report) {
  constexpr std::size_t kTimes = 20;
  std::mutex mutex;
  std::vector<SandboxId> made;
  const auto create = [&]() -> Result<void> {
    SandboxId id = TRY(filled.create());
    const std::scoped_lock lock(mutex);
    made.push_back(std::move(id));
    return {};
  };
  const auto remove = [&] {
    const SandboxId id = made.back();
    made.pop_back();
    return catalog::remove_sandbox(filled.database(), id);
  };
  TRY(record_rate(report, "catalog_create" + suffix, kTimes, 1, create));
  TRY(record_rate(report, "catalog_racing_create" + suffix, 4 * kTimes, kClients, create));
  TRY(record_rate(report, "catalog_remove" + suffix, made.size(), 1, remove));
  TRY(record_rate(report, "catalog_get" + suffix, kTimes, 1, [&] { return filled.get(); }));
  return record_rate(report, "catalog_list" + suffix, kTimes, 1, [&] { return filled.list(); });
}

/// What each node of a fleet of 1,000 does in every fifth of its lease.
Result<void> measure_leases(catalog::Database& database, std::size_t rounds, Report& report) {
  const catalog::NodeLoad load{.images = std::vector(8, MemoryId::random())};
  std::int64_t fence = 0;
  for (int node = 0; node < 1000; ++node) {
    fence = TRY(catalog::take_lease(database, 1));
    TRY(catalog::renew_lease(database, fence, load));
  }
  for (std::size_t round = 0; round < rounds; ++round) {
    TRY(record_rate(report, "lease_renewal", 20, 1,
                    [&] { return without_value(catalog::renew_lease(database, fence, load)); }));
    TRY(record_rate(report, "look_at_1000_leases", 5, 1,
                    [&] { return without_value(catalog::all_leases(database)); }));
  }
  return {};
}

}  // namespace

Result<void> measure_catalog(const Plan& plan) {
  Report& report = plan.report;
  plan.vms.progress(
      Tell::step,
      fmt::format("the catalog, on {}", plan.repository.settings.fleet ? "PostgreSQL" : "SQLite"));
  const WorkFolder work = TRY(plan.repository.settings.make_work_folder());
  const FilledCatalog small = TRY(FilledCatalog::make(plan, work / "small", kSizes[0]));
  const FilledCatalog large = TRY(FilledCatalog::make(plan, work / "large", kSizes[1]));
  for (std::size_t round = 0; round < plan.rounds; ++round) {
    TRY(measure_operations(small, "_1k", report));
    TRY(measure_operations(large, "_100k", report));
  }
  // The figures are rates, so this is the ratio of the costs.
  for (const std::string name : {"catalog_create", "catalog_list"})
    report.compare(name + "_100k_vs_1k", name + "_1k", name + "_100k", 1.5);
  return plan.repository.settings.fleet ? measure_leases(large.database(), plan.rounds, report)
                                        : Result<void>();
}

}  // namespace unclone::bench
