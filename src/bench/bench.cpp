#include "bench/bench.h"

#include <thread>

#include "bench/catalog.h"
#include "bench/crowd.h"
#include "bench/hooks.h"
#include "bench/large_image.h"
#include "bench/restores.h"
#include "bench/service.h"
#include "bench/store.h"
#include "bench/through_api.h"
#include "sandbox/bakes.h"
#include "sandbox/templates.h"
#include "vmm/processor.h"

namespace unclone::bench {
namespace {

Result<void> measure_parts(sandbox::Host& host, const catalog::Template& built,
                           const catalog::SnapshotRecord& baked, const Options& options,
                           Report& report) {
  const auto wanted = [&](Part part) { return options.parts.contains(part); };
  if (wanted(Part::restores) || wanted(Part::service)) {
    const sandbox::Snapshot bare = TRY(measure_restores(host, built, options.rounds, report));
    if (wanted(Part::service)) TRY(measure_service(host, built, bare, options.rounds, report));
  }
  if (wanted(Part::hooks))
    TRY(measure_hooks(host, TRY(host.shelf.load(baked)), options.rounds, report));
  if (wanted(Part::store)) TRY(measure_store(host, built, options.rounds, report));
  if (wanted(Part::image)) TRY(measure_large_image(host, built, options.rounds, report));
  if (wanted(Part::catalog)) TRY(measure_catalog(host, options.rounds, report));
  if (wanted(Part::api)) TRY(measure_api(host, built, options.rounds, report));
  if (wanted(Part::crowd)) TRY(measure_crowd(host, built, options.rounds, report));
  return {};
}

}  // namespace

Result<Outcome> run(sandbox::Host& host, const Options& options) {
  const catalog::Template built =
      TRY(sandbox::get_template(host, catalog::kOwner, options.template_name));
  // What is done once for a host is no part of a boot.
  const catalog::SnapshotRecord baked = TRY(sandbox::Bakes(host, built, catalog::kOwner).get());
  sandbox::Pins pins(host);
  TRY(pins.add_snapshot(baked.manifest));
  TRY(host.machine_for(baked.manifest.blueprint));

  const std::string backend = TRY(host.vmm.get())->describe();
  Report report(fmt::format("Template {} on {}; {} cores of {}", built.name(), backend,
                            std::thread::hardware_concurrency(), vmm::host_processor()));
  Result<void> ending = measure_parts(host, built, baked, options, report);
  return Outcome{std::move(report), std::move(ending)};
}

}  // namespace unclone::bench
