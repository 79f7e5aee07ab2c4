#include "oci/tar.h"

#include <archive.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/io/wait.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "oci/bounds.h"

namespace unclone::oci {
namespace {

constexpr std::size_t kStreamPiece = 128 * kKiB;

struct Compression {
  Packing packing;
  std::string_view magic;
  int filter;
};

constexpr std::array kCompressions = {
    Compression{Packing::gzip, "\x1f\x8b\x08", ARCHIVE_FILTER_GZIP},
    Compression{Packing::zstd, "\x28\xb5\x2f\xfd", ARCHIVE_FILTER_ZSTD},
    Compression{Packing::xz, "\xfd\x37\x7a\x58\x5a", ARCHIVE_FILTER_XZ},
    Compression{Packing::bzip2, "BZh", ARCHIVE_FILTER_BZIP2},
};

}  // namespace

struct Tar::Reader {
  static la_ssize_t feed(archive* /*handle*/, void* self, const void** bytes) {
    Reader& reader = *static_cast<Reader*>(self);
    const Result<std::string_view> piece = reader.pull();
    if (!piece) {
      reader.source_error = piece.error();
      return ARCHIVE_FATAL;
    }
    *bytes = piece->data();
    return static_cast<la_ssize_t>(piece->size());
  }

  static la_int64_t skip(archive* /*handle*/, void* self, la_int64_t count) {
    Reader& reader = *static_cast<Reader*>(self);
    const std::uint64_t skipped = std::min(static_cast<std::uint64_t>(count), reader.unread.size);
    reader.unread.offset += skipped;
    reader.unread.size -= skipped;
    return static_cast<la_int64_t>(skipped);
  }

  Result<std::string_view> pull() {
    TRY(check_interrupted());
    const std::string_view piece = TRY(source());
    // libarchive would keep a map of holes of any length in memory.
    if (header_size) *header_size += piece.size();
    if (header_size > kLargestHeader) {
      return fail(Fault::too_large, "a tar's header is larger than {}",
                  format_size(kLargestHeader));
    }
    return piece;
  }

  Failure failure() const {
    if (source_error) return Failure(*source_error);
    const char* const reason = archive_error_string(handle.get());
    return fail(Fault::invalid, "not a tar, or a damaged one: {}",
                shown(reason != nullptr ? reason : "it is cut short"));
  }

  Stream source;
  /// Only if the source is a blob.
  Blob unread;
  std::optional<Error> source_error;
  /// Only while a header is being read.
  std::optional<std::size_t> header_size;
  std::unique_ptr<archive, int (*)(archive*)> handle{archive_read_new(), archive_read_free};
};

Stream stream_of(Blob blob) {
  return [blob = std::move(blob), at = std::uint64_t{0},
          buffer = std::string(kStreamPiece, '\0')]() mutable -> Result<std::string_view> {
    const std::string_view piece = TRY(blob.read(at, buffer));
    at += piece.size();
    return piece;
  };
}

Result<Packing> packing_of(const Blob& blob) {
  std::array<char, 262> buffer{};
  const std::string_view start = TRY(blob.read(0, buffer));
  // A tar starts with its first member's name, which could be "BZh".
  if (start.size() == buffer.size() && start.ends_with("ustar")) return Packing::plain;
  for (const Compression& compression : kCompressions) {
    if (start.starts_with(compression.magic)) return compression.packing;
  }
  return Packing::plain;
}

Result<Stream> unpack(Stream packed, Packing packing) {
  if (packing == Packing::plain) return packed;
  Tar raw(std::make_shared<Tar::Reader>(std::move(packed)));
  archive* const handle = raw.reader_->handle.get();
  const int filter = std::ranges::find(kCompressions, packing, &Compression::packing)->filter;
  archive_read_support_format_raw(handle);
  if (archive_read_append_filter(handle, filter) != ARCHIVE_OK) return raw.reader_->failure();
  TRY(raw.start());
  const bool empty = TRY(raw.next()) == nullptr;
  return [raw, empty, buffer = std::string(kStreamPiece, '\0')]() mutable {
    return empty ? std::string_view() : raw.read(buffer);
  };
}

Result<Tar> Tar::open(Stream plain) {
  Tar tar(std::make_shared<Reader>(std::move(plain)));
  archive_read_support_format_tar(tar.reader_->handle.get());
  TRY(tar.start());
  return tar;
}

Result<Tar> Tar::open(const Blob& plain) {
  Tar tar(std::make_shared<Reader>(Stream(), plain));
  Reader& reader = *tar.reader_;
  reader.source = [&reader,
                   buffer = std::string(kPageSize, '\0')]() mutable -> Result<std::string_view> {
    const std::string_view piece = TRY(reader.unread.read(0, buffer));
    Reader::skip(nullptr, &reader, static_cast<la_int64_t>(piece.size()));
    return piece;
  };
  archive_read_support_format_tar(reader.handle.get());
  archive_read_set_skip_callback(reader.handle.get(), Reader::skip);
  TRY(tar.start());
  return tar;
}

Result<void> Tar::start() {
  archive* const handle = reader_->handle.get();
  archive_read_support_format_empty(handle);
  archive_read_set_read_callback(handle, Reader::feed);
  archive_read_set_callback_data(handle, reader_.get());
  if (archive_read_open1(handle) != ARCHIVE_OK || reader_->source_error) return reader_->failure();
  return {};
}

Result<archive_entry*> Tar::next() {
  archive_entry* header = nullptr;
  reader_->header_size = 0;
  const int status = archive_read_next_header(reader_->handle.get(), &header);
  reader_->header_size.reset();
  if (reader_->source_error) return reader_->failure();
  if (status == ARCHIVE_EOF) return nullptr;
  // It warns of a name that is not ASCII, and keeps the name's bytes.
  if (status != ARCHIVE_OK && status != ARCHIVE_WARN) return reader_->failure();
  return header;
}

Result<std::string_view> Tar::read(std::span<char> buffer) {
  const la_ssize_t got = archive_read_data(reader_->handle.get(), buffer.data(), buffer.size());
  if (got < 0 || reader_->source_error) return reader_->failure();
  return std::string_view(buffer.data(), static_cast<std::size_t>(got));
}

std::uint64_t Tar::position() const {
  return static_cast<std::uint64_t>(archive_filter_bytes(reader_->handle.get(), 0));
}

std::vector<std::string_view> names_along(std::string_view path) {
  std::vector<std::string_view> names;
  for (const std::string_view name : split(path, '/')) {
    if (name != "." && name != "..") names.push_back(name);
    if (name == ".." && !names.empty()) names.pop_back();
  }
  return names;
}

}  // namespace unclone::oci
