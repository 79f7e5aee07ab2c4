#include "image/recipe_files.h"

#include <archive_entry.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <climits>

#include "base/bytes.h"
#include "base/digest.h"
#include "base/io/file.h"
#include "base/io/sparse.h"
#include "base/io/wait.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "oci/tar.h"

namespace unclone::image {
namespace {

constexpr mode_t kPlainFolder = S_IFDIR | 0755;

Result<void> list_into(std::vector<TreeEntry>& entries, const Path& from, const Path& to,
                       decltype(::stat) examine) {
  struct stat status{};
  if (examine(from.c_str(), &status) != 0) return fail_errno("copy {}", from);
  std::error_code ignored;
  if (S_ISLNK(status.st_mode)) {
    entries.push_back({to, S_IFLNK | ACCESSPERMS, std::filesystem::read_symlink(from, ignored)});
    return {};
  }
  if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) {
    return fail(Fault::invalid, "{} is no file, folder or link", from);
  }
  entries.push_back({to, status.st_mode, from});
  if (S_ISREG(status.st_mode)) return {};
  for (const std::string& name : TRY(list_folder(from))) {
    TRY(list_into(entries, from / name, to / name, ::lstat));
  }
  return {};
}

}  // namespace

Result<std::vector<TreeEntry>> list_tree(const Path& from, const Path& to) {
  std::vector<TreeEntry> entries;
  TRY(list_into(entries, from, to, ::stat));
  return entries;
}

Result<std::string> digest_tree(std::span<const TreeEntry> entries) {
  Digest digest;
  for (const TreeEntry& entry : entries) {
    TRY(check_interrupted());
    digest.add_field(entry.to).add(bytes_of(entry.mode));
    if (S_ISLNK(entry.mode)) digest.add_field(entry.source);
    if (S_ISREG(entry.mode))
      digest.add(TRY(digest_sparse_file(TRY(Fd::open(entry.source, O_RDONLY)))));
  }
  return digest.finish();
}

Result<Path> name_within(std::string_view path) {
  if (path.size() > RecipeFiles::kLongestName) {
    return fail(Fault::invalid, "a path is longer than {} bytes", RecipeFiles::kLongestName);
  }
  const std::vector<std::string_view> parts = split(path, '/');
  if (path.starts_with('/') || std::ranges::count(parts, "..") != 0) {
    return fail(Fault::invalid,
                "'{}' is outside the files that were sent; give a path from the template file's "
                "folder, without '..'",
                printable(path));
  }
  Path name;
  for (const std::string_view part : parts) {
    if (part != ".") name /= part;
  }
  return name;
}

class RecipeFiles::Unpacker {
 public:
  Unpacker(RecipeFiles& files, std::uint64_t largest, Meter meter)
      : files_(&files), largest_(largest), meter_(std::move(meter)) {}

  Result<void> run(const Reader& read) {
    oci::Tar tar = TRY(explained(oci::Tar::open([&] {
      Result<std::string_view> piece = read();
      upload_failed_ = !piece;
      return piece;
    })));
    for (std::size_t count = 0; count <= kMostEntries; ++count) {
      archive_entry* const entry = TRY(explained(tar.next()));
      if (entry == nullptr) return {};
      TRY(take(tar, entry));
    }
    return too_many();
  }

 private:
  static Failure too_many() {
    return fail(Fault::too_large, "there may be {} files at most, with {} of names", kMostEntries,
                format_size(kMostNameBytes));
  }

  template <class T>
  Result<T> explained(Result<T> read) const {
    if (read || upload_failed_ || read.error().fault != Fault::invalid) return read;
    return fail(Fault::invalid, "the files must be one whole tar, not compressed: {}",
                read.error().message);
  }

  Result<void> take(oci::Tar& tar, archive_entry* entry) {
    const Path name = TRY(name_within(oci::text_or_empty(archive_entry_pathname(entry))));
    const mode_t mode = archive_entry_mode(entry) & (S_IFMT | ALLPERMS);
    if (const char* const twin = archive_entry_hardlink(entry)) return add_twin(name, twin);
    if (S_ISLNK(mode)) {
      const std::string_view target = oci::text_or_empty(archive_entry_symlink(entry));
      if (target.empty() || target.size() > kLongestName) {
        return fail(Fault::invalid, "a link's target has from 1 to {} bytes", kLongestName);
      }
      return note(name, {S_IFLNK | ACCESSPERMS, std::string(target)});
    }
    if (S_ISDIR(mode)) return note(name, {mode});
    if (!S_ISREG(mode)) {
      return fail(Fault::invalid, "'{}' is no file, folder or link", printable(name.native()));
    }
    TRY(count(static_cast<std::uint64_t>(archive_entry_size(entry))));
    const Fd file = TRY(create(name, mode));
    for (;;) {
      const std::string_view piece = TRY(explained(tar.read(buffer_)));
      if (piece.empty()) return {};
      TRY(file.write_all(piece));
    }
  }

  /// A hard link becomes a copy.
  Result<void> add_twin(const Path& name, std::string_view twin) {
    const auto found = files_->entries_.find(TRY(name_within(twin)));
    if (found == files_->entries_.end() || !S_ISREG(found->second.mode)) {
      return fail(Fault::invalid, "'{}' is a hard link to no file before it",
                  printable(name.native()));
    }
    const Fd original = TRY(Fd::open(files_->folder_ / found->first, O_RDONLY));
    TRY(count(TRY(original.size())));
    return copy_sparse(original, TRY(create(name, found->second.mode)));
  }

  Result<void> count(std::uint64_t size) {
    if (size > largest_ - total_) {
      return fail(Fault::too_large, "the files hold more than max_image_size, which is {}",
                  format_size(largest_));
    }
    total_ += size;
    return meter_ ? meter_(size, 0) : Result<void>();
  }

  Result<Fd> create(const Path& name, mode_t mode) {
    TRY(note(name, {mode}));
    return Fd::open(files_->folder_ / name, O_WRONLY | O_CREAT | O_EXCL);
  }

  /// Notes its missing parents too, and makes the folders.
  Result<void> note(const Path& name, Noted noted) {
    auto& entries = files_->entries_;
    if (const auto known = entries.find(name); known != entries.end()) {
      if (!S_ISDIR(known->second.mode) || !S_ISDIR(noted.mode)) {
        return fail(Fault::invalid, "'{}' is in the tar twice", printable(name.native()));
      }
      known->second = std::move(noted);
      return {};
    }
    const auto parent = entries.find(name.parent_path());
    if (parent == entries.end()) {
      TRY(note(name.parent_path(), {kPlainFolder}));
    } else if (!S_ISDIR(parent->second.mode)) {
      return fail(Fault::invalid, "'{}' lies below a file or a link", printable(name.native()));
    }
    name_bytes_ += name.native().size() + noted.target.size();
    if (entries.size() > kMostEntries || name_bytes_ > kMostNameBytes) return too_many();
    if (meter_) TRY(meter_(0, sizeof noted + name.native().size() + noted.target.size()));
    if (name.filename().native().size() > NAME_MAX) {
      return fail(Fault::invalid, "a file's name is longer than {} bytes", NAME_MAX);
    }
    if (S_ISDIR(noted.mode) && ::mkdir((files_->folder_ / name).c_str(), 0700) != 0) {
      return fail_errno("make the folder {}", printable(name.native()));
    }
    entries.emplace(name, std::move(noted));
    return {};
  }

  RecipeFiles* files_;
  std::uint64_t largest_;
  Meter meter_;
  std::uint64_t total_ = 0;
  std::size_t name_bytes_ = 0;
  bool upload_failed_ = false;
  std::string buffer_ = std::string(256 * kKiB, '\0');
};

Result<RecipeFiles> RecipeFiles::unpack(const Reader& read, const Path& folder,
                                        std::uint64_t largest, Meter meter) {
  RecipeFiles files(folder);
  files.entries_[""] = {kPlainFolder};
  TRY(Unpacker(files, largest, std::move(meter)).run(read));
  return files;
}

Result<Path> RecipeFiles::find(const Path& name) const {
  const Path inside = TRY(name_within(name.native()));
  const auto found = entries_.find(inside);
  if (found == entries_.end() || S_ISLNK(found->second.mode)) {
    return fail(Fault::invalid, "no file or folder '{}' was sent", printable(name.native()));
  }
  return folder_ / inside;
}

Result<std::optional<Path>> RecipeFiles::follow(const Path& path) const {
  constexpr int kMostLinks = 8;
  Path name = path.lexically_relative(folder_);
  for (int links = 0; links <= kMostLinks; ++links) {
    name = TRY(name_within(name.lexically_normal().native()));
    const auto found = entries_.find(name);
    if (found == entries_.end()) return std::nullopt;
    if (!S_ISLNK(found->second.mode)) return folder_ / name;
    name = name.parent_path() / found->second.target;
  }
  return fail(Fault::invalid, "'{}' is a link in a loop", printable(name.native()));
}

std::vector<TreeEntry> RecipeFiles::list(const Path& from, const Path& to) const {
  const std::string top = from.native().substr((folder_ / "").native().size());
  const std::string prefix = top.empty() ? top : top + '/';
  std::vector<TreeEntry> entries = {{to, entries_.at(top).mode, from}};
  for (auto at = entries_.upper_bound(prefix);
       at != entries_.end() && at->first.starts_with(prefix); ++at) {
    const auto& [name, noted] = *at;
    entries.push_back({to / name.substr(prefix.size()), noted.mode,
                       S_ISLNK(noted.mode) ? noted.target : (folder_ / name).native()});
  }
  return entries;
}

}  // namespace unclone::image
