// The back end in a local folder.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io/file.h"
#include "base/io/work_folder.h"
#include "store/back_ends/back_end.h"
#include "store/format.h"

namespace unclone::store {
namespace {

Result<void> sync_folder(const Path& folder) {
  return TRY(Fd::open(folder, O_RDONLY | O_DIRECTORY)).sync();
}

/// Another process may be removing it.
Result<std::vector<std::string>> list_if_present(const Path& folder) {
  return TRY(if_found(list_folder(folder))).value_or(std::vector<std::string>());
}

class Folder final : public BackEnd {
 public:
  explicit Folder(Path root) : root_(std::move(root)) {}

  Result<void> write(const std::string& path, std::string_view bytes) override {
    const WorkFolder work = TRY(WorkFolder::create(root_ / "work"));
    TRY(write_file(work / "file", bytes));
    TRY(make_folders((root_ / path).parent_path()));
    TRY(publish(work / "file", root_ / path));
    // A new folder's own name must be durable too, whichever writer made it.
    for (Path folder = Path(path).parent_path(); !folder.empty(); folder = folder.parent_path()) {
      TRY(sync_folder(root_ / folder.parent_path()));
    }
    return {};
  }

  /// The store's lock, which is in the same folder, keeps other creators out.
  Result<void> create(const std::string& path, std::string_view bytes) override {
    if (TRY(size(path))) return {};
    TRY(write(path, bytes));
    return sync_folder(root_ / "..");
  }

  Result<std::string> read(const std::string& path, std::optional<Extent> range) override {
    const Fd file = TRY(Fd::open(root_ / path, O_RDONLY));
    if (!range) range = Extent{0, TRY(file.size())};
    if (range->length > kLargestFile) return fail(Fault::damaged, "{} is too large", root_ / path);
    std::string bytes(range->length, '\0');
    bytes.resize(TRY(file.read_at(range->offset, bytes)));
    return bytes;
  }

  Result<std::optional<std::uint64_t>> size(const std::string& path) override {
    struct stat status{};
    if (::stat((root_ / path).c_str(), &status) == 0)
      return std::optional<std::uint64_t>(status.st_size);
    if (errno == ENOENT) return std::nullopt;
    return fail_errno("examine {}", root_ / path);
  }

  Result<std::vector<Listed>> list(const std::string& prefix) override {
    std::vector<Listed> found;
    TRY(walk(prefix.substr(0, prefix.rfind('/') + 1), prefix, found));
    return found;
  }

  Result<void> remove(const std::string& path) override {
    const Path file = root_ / path;
    if (::unlink(file.c_str()) != 0) {
      if (errno == ENOENT) return {};
      return fail_errno("remove {}", file);
    }
    if (path.starts_with(kPacks) || path.starts_with(kMarks)) {
      ::rmdir(file.parent_path().c_str());  // Succeeds with a generation's last file.
      return {};
    }
    // A manifest that came back after a crash would have lost its packs.
    return sync_folder(file.parent_path());
  }

  Result<void> sweep() override {
    for (const std::string& chunk_writer : TRY(list_if_present(root_ / kPacks))) {
      ::rmdir((root_ / kPacks / chunk_writer).c_str());
    }
    return WorkFolder::sweep(root_ / "work");
  }

 private:
  Result<void> walk(const std::string& folder, const std::string& prefix,
                    std::vector<Listed>& found) const {
    for (const std::string& name : TRY(list_if_present(root_ / folder))) {
      const std::string path = folder + name;
      if (!path.starts_with(prefix)) continue;
      struct stat status{};
      if (::lstat((root_ / path).c_str(), &status) != 0) {
        if (errno != ENOENT) return fail_errno("examine {}", root_ / path);
      } else if (S_ISDIR(status.st_mode)) {
        TRY(walk(path + "/", prefix, found));
      } else {
        found.push_back({path.substr(prefix.size()), static_cast<std::uint64_t>(status.st_size),
                         fmt::format("{} {} {}.{}", status.st_ino, status.st_size,
                                     status.st_ctim.tv_sec, status.st_ctim.tv_nsec)});
      }
    }
    return {};
  }

  Path root_;
};

}  // namespace

std::unique_ptr<BackEnd> open_folder(Path folder) {
  return std::make_unique<Folder>(std::move(folder));
}

}  // namespace unclone::store
