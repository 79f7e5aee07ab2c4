#include "image/cache.h"

#include <fcntl.h>

#include "base/digest.h"
#include "base/io/file.h"

namespace unclone::image {
namespace {

constexpr const char* kDigestFile = "digest";

Result<std::string> digest_of_disk(const Path& disk) {
  return digest_sparse_file(TRY(Fd::open(disk, O_RDONLY)));
}

}  // namespace

Result<Path> Cache::get(const std::string& name, const Progress& progress,
                        const Builder& build) const {
  const Path entry = folder_ / name;
  if (has(name)) return entry;
  const Path lock_path = folder_ / "locks" / name;
  Result<Fd> guard = lock_file(lock_path, 0s);
  if (!guard && guard.error().fault == Fault::timeout) {
    progress(Tell::step, "waiting for another process that is building " + name);
    guard = lock_file(lock_path, 2h);
  }
  const Fd held = TRY(std::move(guard));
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

Result<void> Cache::discard_if_damaged(const std::string& name, const Path& disk) const {
  if (!has(name)) return {};
  const Path entry = folder_ / name;
  const std::string noted = TRY(noted_digest(entry / disk));
  if (TRY(digest_of_disk(entry / disk)) == noted) return {};
  return remove_tree(entry);
}

Result<void> note_digest(const Path& disk) {
  return write_file(disk.parent_path() / kDigestFile, TRY(digest_of_disk(disk)));
}

Result<std::string> noted_digest(const Path& disk) {
  return read_file(disk.parent_path() / kDigestFile);
}

}  // namespace unclone::image
