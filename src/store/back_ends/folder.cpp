// The back end in a local folder.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <mutex>
#include <set>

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

Listed describe_file(std::string name, const struct stat& status) {
  return {std::move(name), static_cast<std::uint64_t>(status.st_size),
          fmt::format("{} {} {}.{}", status.st_ino, status.st_size, status.st_ctim.tv_sec,
                      status.st_ctim.tv_nsec)};
}

/// Filling the page cache takes longer than hashing and encrypting the same bytes.
Result<void> write_past_the_cache(const Path& path, std::string_view bytes) {
  const Fd file = TRY(Fd::open(path, O_WRONLY | O_CREAT | O_EXCL));
  // Some file systems refuse the flag, and others this alignment.
  const std::string_view pages = bytes.substr(0, bytes.size() / kPageSize * kPageSize);
  const bool is_written = ::fcntl(file.get(), F_SETFL, O_DIRECT) == 0 && file.write_at(0, pages);
  if (::fcntl(file.get(), F_SETFL, 0) != 0) return fail_errno("write {}", path);
  const std::size_t done = is_written ? pages.size() : 0;
  return file.write_at(done, bytes.substr(done));
}

class Folder final : public BackEnd {
 public:
  explicit Folder(Path root) : root_(std::move(root)) {}

  Result<void> write(const std::string& path, std::string_view bytes) override {
    return write_by(path, [&](const Path& draft) { return write_file(draft, bytes); });
  }

  Result<void> write_bulk(const std::string& path, std::string_view bytes) override {
    return write_by(path, [&](const Path& draft) { return write_past_the_cache(draft, bytes); });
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

  Result<std::optional<Listed>> look(const std::string& path) override {
    struct stat status{};
    if (::stat((root_ / path).c_str(), &status) == 0)
      return std::optional(describe_file({}, status));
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
  /// The writes that are under way share one, as those who make one wait for each other.
  Result<std::shared_ptr<const WorkFolder>> work_folder() {
    const std::scoped_lock lock(mutex_);
    if (auto shared = work_.lock()) return shared;
    auto made = std::make_shared<const WorkFolder>(TRY(WorkFolder::create(root_ / "work")));
    work_ = made;
    return made;
  }

  Result<void> write_by(const Path& path, const std::function<Result<void>(const Path&)>& fill) {
    const std::shared_ptr<const WorkFolder> work = TRY(work_folder());
    const Path draft = *work / random_id();
    const auto steps = [&]() -> Result<void> {
      TRY(fill(draft));
      TRY(make_lasting_folder(path.parent_path()));
      return publish(draft, root_ / path);
    };
    Result<void> done = steps();
    if (!done) ::unlink(draft.c_str());
    return done;
  }

  /// A new folder's own name must be durable too, whichever writer made it. Those at the top stay,
  /// so theirs are synced once.
  Result<void> make_lasting_folder(const Path& folder) {
    if (folder.empty()) return {};
    const bool is_at_top = !folder.has_parent_path();
    if (is_at_top && path_exists(root_ / folder)) {
      const std::scoped_lock lock(mutex_);
      if (lasting_.contains(folder)) return {};
    }
    TRY(make_lasting_folder(folder.parent_path()));
    TRY(make_folders(root_ / folder));
    TRY(sync_folder(root_ / folder.parent_path()));
    const std::scoped_lock lock(mutex_);
    if (is_at_top) lasting_.insert(folder);
    return {};
  }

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
        found.push_back(describe_file(path.substr(prefix.size()), status));
      }
    }
    return {};
  }

  Path root_;
  std::mutex mutex_;
  std::weak_ptr<const WorkFolder> work_;
  std::set<Path> lasting_;
};

}  // namespace

std::unique_ptr<BackEnd> open_folder(Path folder) {
  return std::make_unique<Folder>(std::move(folder));
}

}  // namespace unclone::store
