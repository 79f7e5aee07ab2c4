#include "agent/files/new_content.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "agent/files/attributes.h"
#include "agent/files/files.h"
#include "agent/files/location.h"
#include "base/io/file.h"
#include "base/random.h"
#include "base/text/text.h"

namespace unclone::agent {
namespace {

/// Empty if there is no file yet.
Result<std::optional<struct stat>> find_writable(const Path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) {
    if (errno == ENOENT) return std::nullopt;
    return fail_errno("write {}", path);
  }
  TRY(check_plain(path, status.st_mode));
  // A rename would need only the folder's permission.
  if (::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0)
    return fail_errno("write {}", path);
  return status;
}

/// A link may lead to a file that does not exist yet.
Path follow_links(Path path) {
  constexpr int kMostLinks = 40;
  for (int count = 0; count < kMostLinks; ++count) {
    std::error_code no_link;
    const Path next = std::filesystem::read_symlink(path, no_link);
    if (no_link) break;
    path = path.parent_path() / next;
  }
  return path;
}

/// This thread's descriptors need not be the process's.
Path path_of(const Fd& file) {
  return fmt::format("/proc/thread-self/fd/{}", file.get());
}

Path partial_name(const Path& folder, bool replaces) {
  return folder / fmt::format("{}{}{}", wire::kPartialUpload, to_hex(random_bytes(8)),
                              replaces ? wire::kReplacingUpload : "");
}

/// The caller knows the file by `path`, and not by the name in a system call's error.
template <class T>
Result<T> as_write_of(const Path& path, Result<T> result) {
  if (result) return result;
  const std::string& message = result.error().message;
  return fail(result.error().fault, "cannot write {}{}", path,
              message.substr(std::min(message.size(), message.rfind(": "))));
}

/// Only a file's owner may set its mode, but anyone may ask for the one that it has.
Result<void> ensure_mode(const Fd& file, std::optional<mode_t> mode, const Path& path) {
  struct stat status{};
  if (!mode || (::fstat(file.get(), &status) == 0 && (status.st_mode & ALLPERMS) == *mode))
    return {};
  if (::fchmod(file.get(), *mode) != 0) return fail_errno("set the mode of {}", path);
  return {};
}

/// Some file systems cannot, and the kernel's own files need no room.
Result<void> reserve_room(const Fd& file, std::uint64_t size, const Path& path) {
  if (size == 0 || ::fallocate(file.get(), FALLOC_FL_KEEP_SIZE, 0, static_cast<off_t>(size)) == 0 ||
      (errno != ENOSPC && errno != EDQUOT)) {
    return {};
  }
  Failure full = fail_errno("write {}", path);
  best_effort(file.resize(TRY(file.size())));  // That gives back the part which was reserved.
  return full;
}

}  // namespace

Result<std::unique_ptr<NewContent>> NewContent::begin(const wire::Location& location,
                                                      bool is_short) {
  std::unique_ptr<NewContent> made(new NewContent(location));
  TRY(at_location(location, [&](const Path& path) {
    made->path_ = path;
    return made->open_beside();
  }));
  if (!made->content_) TRY(as_write_of(made->path_, made->open_elsewhere(is_short)));
  return made;
}

NewContent::~NewContent() {
  if (!partial_.empty()) ::unlink(partial_.c_str());
}

/// Leaves `content_` closed if the file can be written, but its folder takes no new one.
Result<void> NewContent::open_beside() {
  TRY(make_folders(path_.parent_path(), 0755));
  const bool exists = TRY(find_writable(path_)).has_value();
  const Path end = follow_links(path_);
  content_ = Fd(::open(end.parent_path().c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0644));
  // Such as the root's overlay before Linux 6.10.
  if (!content_ && errno == EOPNOTSUPP) {
    const Path name = partial_name(end.parent_path(), exists);
    content_ = Fd(::open(name.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0600));
    if (content_) partial_ = name;
  }
  if (!content_ && !exists) return fail_errno("write {}", path_);
  if (content_) link_end_ = end;
  return {};
}

Result<void> NewContent::open_elsewhere(bool is_short) {
  if (is_short) {
    content_ = Fd(::memfd_create("upload", MFD_CLOEXEC));
    return content_ ? Result<void>() : fail_errno("make a file in memory");
  }
  const Path name = partial_name("/", false);
  content_ = TRY(Fd::open(name, O_CREAT | O_EXCL | O_RDWR));
  return remove_tree(name);
}

Result<void> NewContent::write(std::uint64_t offset, std::string_view data) const {
  return as_write_of(path_, content_.write_at(offset, data));
}

Result<void> NewContent::finish(std::optional<mode_t> mode, const wire::Attributes& attributes) {
  return at_location(location_, [&](const Path& /*same*/) -> Result<void> {
    const std::optional<struct stat> old = TRY(find_writable(path_));
    if (link_end_.empty() || (old && !can_pass_for(*old, attributes)))
      return copy_into_place(mode, attributes);
    if (!attributes.prefix.empty())
      TRY(as_write_of(path_, replace_attributes(path_of(content_), attributes)));
    if (old || mode) {
      TRY(ensure_mode(content_, mode ? *mode : old->st_mode & ALLPERMS, path_));
    } else if (!partial_.empty()) {
      ::fchmod(content_.get(), 0644);  // A file system may have no modes.
    }
    const Result<void> placed = take_place(old.has_value());
    // The file may be a mount point.
    return placed || !old ? placed : copy_into_place(mode, attributes);
  });
}

/// Gives the content the old file's owner, if that is all that it lacks.
bool NewContent::can_pass_for(const struct stat& old, const wire::Attributes& attributes) const {
  const auto is_replaced = [&](const std::string& name) {
    return !attributes.prefix.empty() && name.starts_with(attributes.prefix);
  };
  // What a link in /proc says need not be the name of its file.
  struct stat named{};
  return old.st_nlink == 1 && ::lstat(link_end_.c_str(), &named) == 0 &&
         named.st_dev == old.st_dev && named.st_ino == old.st_ino &&
         std::ranges::all_of(attribute_names(path_, ""), is_replaced) &&
         ::fchown(content_.get(), old.st_uid, old.st_gid) == 0;
}

Result<void> NewContent::take_place(bool of_another) {
  if (partial_.empty()) {
    const Path name = partial_name(link_end_.parent_path(), of_another);
    if (::linkat(AT_FDCWD, path_of(content_).c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) !=
        0) {
      return fail_errno("write {}", path_);
    }
    partial_ = name;
  }
  // No program can start from a file that is still open for writing.
  if (Result<Fd> reader = Fd::open(path_of(content_), O_RDONLY)) content_ = *std::move(reader);
  if (::rename(partial_.c_str(), link_end_.c_str()) != 0) return fail_errno("write {}", path_);
  partial_.clear();
  return {};
}

Result<void> NewContent::copy_into_place(std::optional<mode_t> mode,
                                         const wire::Attributes& attributes) const {
  const Fd file = TRY(open_plain_file(path_, O_WRONLY));
  const std::uint64_t size = TRY(content_.size());
  TRY(reserve_room(file, size, path_));
  TRY(ensure_mode(file, mode, path_));
  if (!attributes.prefix.empty()) TRY(replace_attributes(path_, attributes));
  // A file of the kernel's may take only one write.
  std::string piece(std::min<std::uint64_t>(size, wire::kMaxPayload), '\0');
  for (std::uint64_t at = 0; at < size; at += piece.size()) {
    TRY(file.write_at(at, std::string_view(piece).substr(0, TRY(content_.read_at(at, piece)))));
  }
  if (TRY(file.size()) > size) TRY(file.resize(size));
  return ensure_mode(file, mode, path_);  // A write clears the set-user-ID bit.
}

}  // namespace unclone::agent
