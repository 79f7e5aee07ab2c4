#include "bench/large_image.h"

#include <fcntl.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/random.h"
#include "base/tool.h"
#include "bench/first_output.h"
#include "bench/rig.h"
#include "sandbox/bakes.h"
#include "sandbox/restore.h"

namespace unclone::bench {
namespace {

/// 2 GiB of random bytes in 16,384 files, in the form that an OCI image's layer has.
Result<std::string> add_large_layer(sandbox::Host& host) {
  constexpr std::size_t kEach = 128;
  const WorkFolder work = TRY(host.make_work_folder());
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
  TRY(host.layers.add(work / "layer", digest, work));
  return digest;
}

}  // namespace

Result<void> measure_large_image(sandbox::Host& host, const catalog::Template& built,
                                 std::size_t rounds, Report& report) {
  const WorkFolder folder = TRY(host.make_work_folder());
  const auto rig = TRY(Rig::open(host, built, folder, UINT64_MAX));
  sandbox::Host& own = *rig->service().host;
  host.progress(Tell::step, "adding 2 GiB to the image");
  catalog::Template large = built;
  large.content.layers.push_back(TRY(add_large_layer(own)));

  sandbox::Pins pins(own);
  std::map<std::string, sandbox::Snapshot> snapshots;
  snapshots.emplace("own_image_restore",
                    TRY(own.shelf.load(TRY(sandbox::Bakes(own, built, catalog::kOwner).get()))));
  snapshots.emplace(
      "large_image_restore",
      TRY(own.shelf.load(TRY(sandbox::Bakes(own, large, catalog::kOwner).bake(pins)))));
  for (std::size_t round = 0; round < rounds; ++round) {
    for (const auto& [figure, snapshot] : snapshots) {
      const Clock::time_point begun = Clock::now();
      const sandbox::Guest guest = TRY(sandbox::restore(own, snapshot)).guest;
      report.record(figure, TRY(first_output(guest)) - begun);
    }
  }
  report.compare("large_image_vs_own", "large_image_restore", "own_image_restore", 1.2);
  return {};
}

}  // namespace unclone::bench
