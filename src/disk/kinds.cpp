// The functions of disk.h, which choose between a served disk and a plain one.
#include <fcntl.h>

#include <atomic>

#include "base/io/file.h"
#include "base/text/units.h"
#include "disk/disk.h"
#include "disk/plain_disk.h"
#include "disk/served_disk.h"
#include "disk/server_process.h"

namespace unclone::disk {

Result<std::unique_ptr<Disk>> Disk::create(const WorkFolder& folder, const Options& options) {
  // A plain disk is for a host that cannot serve one. Where a server has run, a failure is a
  // passing shortage, and a VM that got a plain disk for it would be slow to fork for all its life.
  static std::atomic<bool> has_served = false;
  if (!options.plain) {
    const DeltaFolder deltas{DeltaFolder::in(folder.path()), options.work};
    Result<std::unique_ptr<Disk>> served = create_served_disk(deltas, options);
    if (served) has_served = true;
    if (has_served || served.error().fault == Fault::interrupted) return served;
    // The doctor says why.
    TRY(remove_tree(deltas.path));
  }
  TRY(TRY(Fd::open(folder / kDiskFile, O_WRONLY | O_CREAT)).resize(options.size));
  return open_plain_disk(folder / kDiskFile, options.work);
}

Result<std::unique_ptr<Disk>> Disk::open(const WorkFolder& folder, const Path& work) {
  const DeltaFolder deltas{DeltaFolder::in(folder.path()), work};
  if (path_exists(deltas.path)) return open_served_disk(deltas);
  return open_plain_disk(folder / kDiskFile, work);
}

Result<delta::Stack> recover(const WorkFolder& folder, const Path& work) {
  const DeltaFolder deltas{DeltaFolder::in(folder.path()), work};
  if (!path_exists(deltas.path)) return open_plain_disk(folder / kDiskFile, work)->seal(true);
  end_server(folder.path());
  return recover_served_disk(deltas);
}

void end_server(const Path& folder) {
  ServerProcess::end(DeltaFolder::in(folder));
}

std::optional<std::string> obstacle_to_serving(const Path& work,
                                               const jail::Settings& confinement) {
  const Result<void> tried = WorkFolder::create(work).and_then([&](const WorkFolder& folder) {
    return without_value(create_served_disk({DeltaFolder::in(folder.path()), work},
                                            {.size = kMiB, .confinement = confinement}));
  });
  return tried ? std::nullopt : std::optional(tried.error().message);
}

}  // namespace unclone::disk
