#include "bench/heavy/footprint.h"

#include <sys/stat.h>

namespace unclone::bench {
namespace {

/// By device and inode.
using FileSpaces = std::map<std::pair<dev_t, ino_t>, std::uint64_t>;

void add_space(FileSpaces& spaces, const Path& file) {
  struct stat status{};
  if (::stat(file.c_str(), &status) == 0)
    spaces[{status.st_dev, status.st_ino}] = status.st_blocks * S_BLKSIZE;
}

double mebibytes_in(const FileSpaces& spaces, std::uint64_t more = 0) {
  for (const auto& [file, bytes] : spaces) more += bytes;
  return static_cast<double>(more) / kMiB;
}

}  // namespace

Result<Footprint> Footprint::of(Rig& rig) {
  FileSpaces in_memory;
  std::uint64_t own = 0;
  for (const auto& [id, instance] : rig.service().instances.all()) {
    const vm::Guest& guest = instance->guest();
    own += TRY(guest.vm->private_memory());
    add_space(in_memory, guest.memory->image.file().proc_path());
    for (const auto& delta : guest.patch.deltas) add_space(in_memory, delta->file.proc_path());
  }
  FileSpaces on_disk;
  const config::Settings& settings = rig.service().vms.settings;
  for (const Path& folder : {settings.vms_folder(), settings.work_folder()}) {
    std::error_code error;
    for (std::filesystem::recursive_directory_iterator entry(folder, error), end;
         !error && entry != end; entry.increment(error)) {
      if (!entry->is_symlink(error)) add_space(on_disk, entry->path());
    }
  }
  return Footprint{mebibytes_in(in_memory, own), mebibytes_in(on_disk)};
}

}  // namespace unclone::bench
