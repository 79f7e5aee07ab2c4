#include "image/kernel/compression.h"

#include <archive.h>

#include <memory>

#include "base/text/text.h"
#include "base/text/units.h"

namespace unclone::image {

Result<std::string> decompress(std::string_view bytes, std::size_t limit) {
  const std::unique_ptr<archive, decltype(&archive_read_free)> reader(archive_read_new(),
                                                                      archive_read_free);
  const auto failure = [&] {
    const char* const cause = archive_error_string(reader.get());
    return fail(Fault::invalid, "cannot decompress it: {}", printable(cause ? cause : "bad data"));
  };
  for (const auto support : {archive_read_support_filter_gzip, archive_read_support_filter_bzip2,
                             archive_read_support_filter_lzma, archive_read_support_filter_xz,
                             archive_read_support_filter_lzop, archive_read_support_filter_lz4,
                             archive_read_support_filter_zstd, archive_read_support_format_raw}) {
    support(reader.get());
  }
  archive_clear_error(reader.get());
  archive_entry* entry = nullptr;
  if (archive_read_open_memory(reader.get(), bytes.data(), bytes.size()) != ARCHIVE_OK ||
      archive_read_next_header(reader.get(), &entry) != ARCHIVE_OK) {
    return failure();
  }
  std::string whole;
  std::string piece(64 * kKiB, '\0');
  while (const la_ssize_t got = archive_read_data(reader.get(), piece.data(), piece.size())) {
    if (got < 0) return failure();
    whole.append(piece, 0, got);
    if (whole.size() > limit)
      return fail(Fault::invalid, "it decompresses to more than {}", format_size(limit));
  }
  return whole;
}

}  // namespace unclone::image
