#include <fcntl.h>

#include "base/digest.h"
#include "base/io/file.h"
#include "base/process/tool.h"
#include "base/random.h"
#include "bench/first_output.h"
#include "bench/parts.h"
#include "bench/rig.h"

namespace unclone::bench {
namespace {

/// 2 GiB of random bytes in 16,384 files, in the form that an OCI image's layer has.
Result<std::string> add_large_layer(const Plan& plan) {
  constexpr std::size_t kEach = 128;
  const WorkFolder work = TRY(plan.repository.settings.make_work_folder());
  for (std::size_t folder = 0; folder < kEach; ++folder) {
    const Path path = work / "tree/upper/opt/large" / std::to_string(folder);
    TRY(make_folders(path, 0755));
    for (std::size_t file = 0; file < kEach; ++file) {
      TRY(write_file(path / std::to_string(file), random_bytes(128 * kKiB), 0644));
    }
  }
  TRY(run_tool({.arguments = {"mke2fs", "-q", "-t", "ext2", "-O", "extent", "-b", "4096", "-d",
                              "tree", "layer", "2200M"},
                .directory = work.path()},
               10min));
  std::string digest = TRY(digest_sparse_file(TRY(Fd::open(work / "layer", O_RDONLY))));
  TRY(plan.repository.layers.local.add(work / "layer", digest, work));
  return digest;
}

}  // namespace

Result<void> measure_large_image(const Plan& plan) {
  const auto rig = TRY(Rig::open(plan, UINT64_MAX));
  const Plan own = rig->own(plan);
  plan.vms.progress(Tell::step, "adding 2 GiB to the image");
  catalog::Template large = plan.built;
  large.content.layers.push_back(TRY(add_large_layer(own)));

  snapshots::Pins pins(own.repository.sweep_lock);
  std::map<std::string, snapshots::Snapshot> snapshots;
  snapshots.emplace(
      "own_image_restore",
      TRY(own.repository.storage.load(
          TRY(templates::Bakes(own.repository, own.vms, plan.built, catalog::kOwner).get()))));
  snapshots.emplace(
      "large_image_restore",
      TRY(own.repository.storage.load(
          TRY(templates::Bakes(own.repository, own.vms, large, catalog::kOwner).bake(pins)))));
  for (std::size_t round = 0; round < plan.rounds; ++round) {
    for (const auto& [figure, snapshot] : snapshots) {
      const Clock::time_point begun = Clock::now();
      const vm::Guest guest = TRY(sandbox::launch_and_run(own.vms, snapshot)).guest;
      plan.report.record(figure, TRY(first_output(guest)) - begun);
    }
  }
  plan.report.compare("large_image_vs_own", "large_image_restore", "own_image_restore", 1.2);
  return {};
}

}  // namespace unclone::bench
