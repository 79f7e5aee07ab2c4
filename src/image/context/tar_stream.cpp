#include "image/context/tar_stream.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/deadline.h"
#include "base/text/units.h"

namespace unclone::image {

TarStream::TarStream(std::vector<TreeEntry> files, std::string head)
    : pending_(std::move(head)),
      files_(std::move(files)),
      tar_(archive_write_new(), archive_write_free) {
  const auto append = [](archive* /*tar*/, void* pending, const void* data, std::size_t size) {
    static_cast<std::string*>(pending)->append(static_cast<const char*>(data), size);
    return static_cast<la_ssize_t>(size);
  };
  // GNU's format takes names as bytes, whatever the locale. A failure here shows at the first
  // write.
  archive_write_set_format_gnutar(tar_.get());
  archive_write_open(tar_.get(), &pending_, nullptr, append, nullptr);
}

TarStream::~TarStream() {
  // Or the rest of a file that was not sent would be made up of zeros.
  if (tar_) archive_write_fail(tar_.get());
}

Result<std::size_t> TarStream::fill(std::span<char> room) {
  while (pending_.size() < room.size() && tar_) {
    if (offset_ < size_) {
      TRY(add_data());
    } else if (next_ < files_.size()) {
      TRY(begin_entry(files_[next_++]));
    } else {
      if (archive_write_close(tar_.get()) != ARCHIVE_OK) return tar_failure();
      tar_.reset();
    }
  }
  const std::size_t count = pending_.copy(room.data(), room.size());
  pending_.erase(0, count);
  return count;
}

Result<void> TarStream::begin_entry(const TreeEntry& entry) {
  file_ = S_ISREG(entry.mode) ? TRY(Fd::open(entry.source, O_RDONLY)) : Fd();
  offset_ = 0;
  size_ = file_ ? TRY(file_.size()) : 0;
  const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> header(archive_entry_new(),
                                                                             archive_entry_free);
  archive_entry_copy_pathname(header.get(), entry.to.c_str());
  archive_entry_set_mode(header.get(), entry.mode);
  archive_entry_set_mtime(header.get(), wall_clock_ms() / 1000, 0);
  archive_entry_set_size(header.get(), static_cast<la_int64_t>(size_));
  if (S_ISLNK(entry.mode)) archive_entry_copy_symlink(header.get(), entry.source.c_str());
  if (archive_write_header(tar_.get(), header.get()) < ARCHIVE_WARN) return tar_failure();
  return {};
}

Result<void> TarStream::add_data() {
  std::string piece(std::min(size_ - offset_, 64 * kKiB), '\0');
  if (TRY(file_.read_at(offset_, piece)) != piece.size()) {
    return fail(Fault::conflict, "{} changed while it was sent", file_.name());
  }
  offset_ += piece.size();
  if (archive_write_data(tar_.get(), piece.data(), piece.size()) < 0) return tar_failure();
  return {};
}

Failure TarStream::tar_failure() const {
  const char* const cause = archive_error_string(tar_.get());
  return fail(Fault::internal, "cannot pack the files: {}", cause == nullptr ? "" : cause);
}

}  // namespace unclone::image
