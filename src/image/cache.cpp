#include "image/cache.h"

#include <fcntl.h>

#include "base/file.h"

namespace unclone::image {

Result<Path> Cache::get(const std::string& name, const Progress& progress,
                        const Builder& build) const {
  const Path entry = folder_ / name;
  if (has(name)) return entry;
  const Path lock_path = folder_ / "locks" / name;
  Result<Fd> turn = lock_file(lock_path, 0s);
  if (!turn && turn.error().fault == Fault::timeout) {
    progress(Tell::step, "waiting for another process that is building " + name);
    turn = lock_file(lock_path, 2h);
  }
  const Fd held = TRY(std::move(turn));
  if (has(name)) return entry;

  const WorkFolder work = TRY(WorkFolder::create(folder_ / "work"));
  const Path unfinished = work / "entry";
  TRY(make_folders(unfinished));
  TRY(build(unfinished, work));
  for (const std::string& file : TRY(list_folder(unfinished))) {
    TRY(TRY(Fd::open(unfinished / file, O_RDONLY)).sync());
  }
  TRY(publish(unfinished, entry));
  return entry;
}

bool Cache::has(const std::string& name) const {
  return path_exists(folder_ / name);
}

}  // namespace unclone::image
