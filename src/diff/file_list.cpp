#include "diff/file_list.h"

#include <sys/stat.h>

#include <set>

#include "diff/changes.h"
#include "diff/erofs.h"
#include "diff/ext4.h"

namespace unclone::diff {

Result<std::string> ListedFile::read_all() const {
  constexpr std::uint64_t kLargestRead = 256 * kMiB;
  return system->read(TRY(system->runs(number)), {0, std::min(size, kLargestRead)});
}

Result<std::unique_ptr<FileSystem>> open_file_system(Medium& medium) {
  std::unique_ptr<FileSystem> erofs = TRY(open_erofs(medium));
  if (erofs) return erofs;
  return open_ext4(medium);
}

Result<FileList> list_files(FileSystem& system) {
  FileList files;
  std::size_t path_bytes = 0;
  // In the order of their inodes, the medium is read mostly forwards.
  std::map<InodeNumber, std::string> folders = {{TRY(system.top()), ""}};
  std::set<InodeNumber> seen;
  while (!folders.empty()) {
    const auto folder = folders.extract(folders.begin());
    if (!seen.insert(folder.key()).second) continue;
    for (const auto& [name, number] : TRY(system.entries(folder.key()))) {
      std::string path = fmt::format("{}/{}", folder.mapped(), name);
      path_bytes += path.size();
      if (path_bytes > 8 * kMostPathBytes) return fail(Fault::too_large, "it has too many files");
      const Inode inode = TRY(system.inode(number));
      if (S_ISDIR(inode.mode)) {
        folders.emplace(number, std::move(path));
      } else if (S_ISREG(inode.mode)) {
        files.emplace(std::move(path), ListedFile{&system, number, inode.size});
      }
    }
  }
  return files;
}

}  // namespace unclone::diff
