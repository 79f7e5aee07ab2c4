#include "delta/file_names.h"

#include <unistd.h>

#include <map>
#include <mutex>

#include "base/io/file.h"
#include "base/io/work_folder.h"
#include "base/random.h"
#include "base/text/text.h"

namespace unclone::delta {
namespace {

/// A process has one folder for all its deltas, for as long as it has any.
struct OwnFolders {
  std::mutex mutex;
  std::map<Path, std::weak_ptr<const WorkFolder>> by_parent;
};

OwnFolders& own_folders() {
  static OwnFolders folders;
  return folders;
}

Result<std::shared_ptr<const WorkFolder>> folder_under(const Path& work) {
  auto& [mutex, folders] = own_folders();
  const std::scoped_lock lock(mutex);
  if (auto known = folders[work].lock()) return known;
  auto made = std::make_shared<const WorkFolder>(TRY(WorkFolder::create(work)));
  folders[work] = made;
  return made;
}

}  // namespace

Result<std::shared_ptr<const Path>> new_name(const Path& work) {
  struct Name {
    explicit Name(std::shared_ptr<const WorkFolder> parent) : folder(std::move(parent)) {}
    Name(const Name&) = delete;
    Name& operator=(const Name&) = delete;
    ~Name() { ::unlink(path.c_str()); }

    std::shared_ptr<const WorkFolder> folder;
    Path path = *folder / to_hex(random_bytes(8));
  };
  const auto name = std::make_shared<const Name>(TRY(folder_under(work)));
  return std::shared_ptr<const Path>(name, &name->path);
}

void remove_all_names() {
  auto& [mutex, folders] = own_folders();
  const std::scoped_lock lock(mutex);
  for (const auto& [parent, weak] : folders) {
    if (const auto folder = weak.lock()) best_effort(remove_tree(folder->path()));
  }
}

}  // namespace unclone::delta
