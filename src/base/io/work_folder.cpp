#include "base/io/work_folder.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/io/file.h"
#include "base/io/wait.h"
#include "base/random.h"
#include "base/text/text.h"

namespace unclone {
namespace {

constexpr const char* kPinFile = "pin";

Result<Fd> take_lock(Fd file, Deadline deadline, Sharing sharing = Sharing::exclusive) {
  while (::flock(file.get(), (sharing == Sharing::shared ? LOCK_SH : LOCK_EX) | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return fail_errno("lock {}", file.name());
    if (deadline.passed()) return fail(Fault::timeout, "another process holds {}", file.name());
    TRY(back_off(5ms));
  }
  return file;
}

Result<Fd> lock_folder(const Path& path, Deadline deadline) {
  return take_lock(TRY(Fd::open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW)), deadline);
}

bool is_pinned(const Path& folder) {
  Result<Fd> pin = Fd::open(folder / kPinFile, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  return pin && !take_lock(*std::move(pin), 0s);
}

/// Returns the parent's lock, which keeps another sweep from seeing a new folder before it is
/// locked.
Result<Fd> remove_abandoned(const Path& parent) {
  Fd guard = TRY(take_lock(TRY(Fd::open(parent, O_RDONLY | O_DIRECTORY)), 120s));
  for (const std::string& name : TRY(list_folder(parent))) {
    if (!is_hex(name, 16)) continue;  // Not ours: the home may be a folder that had other uses.
    const Result<Fd> ownerless = lock_folder(parent / name, 0s);
    if (ownerless && !is_pinned(parent / name)) best_effort(remove_tree(parent / name));
  }
  return guard;
}

}  // namespace

Result<void> WorkFolder::sweep(const Path& parent) {
  if (path_exists(parent)) TRY(remove_abandoned(parent));
  return {};
}

Result<WorkFolder> WorkFolder::create(const Path& parent) {
  TRY(make_folders(parent));
  const Fd guard = TRY(remove_abandoned(parent));
  const Path path = parent / to_hex(random_bytes(8));
  TRY(make_folders(path));
  Fd held = TRY(lock_folder(path, 0s));
  return WorkFolder(path, std::move(held));
}

Result<WorkFolder> WorkFolder::adopt(const Path& path) {
  Fd folder = TRY(Fd::open(path, O_RDONLY | O_DIRECTORY));
  // If this fails, a child of that owner has the lock, which does as well.
  ::flock(folder.get(), LOCK_EX | LOCK_NB);
  return WorkFolder(path, std::move(folder));
}

WorkFolder::~WorkFolder() {
  if (lock_) best_effort(remove_tree(path_));
}

Result<Fd> WorkFolder::make_nameless_file() const {
  const Path path = path_ / to_hex(random_bytes(8));
  Fd file = TRY(Fd::open(path, O_RDWR | O_CREAT | O_EXCL));
  TRY(remove_tree(path));
  return file;
}

Result<Fd> WorkFolder::pin() const {
  return take_lock(TRY(Fd::open(path_ / kPinFile, O_RDONLY | O_CREAT, 0400)), 0s, Sharing::shared);
}

Result<Fd> lock_file(const Path& path, Deadline deadline, Sharing sharing) {
  TRY(make_folders(path.parent_path()));
  return take_lock(TRY(Fd::open(path, O_RDWR | O_CREAT)), deadline, sharing);
}

}  // namespace unclone
