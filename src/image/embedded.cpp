#include "image/embedded.h"

#include <archive.h>
#include <archive_entry.h>

#include <memory>

namespace unclone::image {

std::string embedded_file(std::string_view tar, std::string_view name) {
  const std::unique_ptr<archive, decltype(&archive_read_free)> reader(archive_read_new(),
                                                                      archive_read_free);
  archive_read_support_format_tar(reader.get());
  archive_read_open_memory(reader.get(), tar.data(), tar.size());
  archive_entry* entry = nullptr;
  while (archive_read_next_header(reader.get(), &entry) == ARCHIVE_OK) {
    if (archive_entry_pathname(entry) != name) continue;
    std::string content(static_cast<std::size_t>(archive_entry_size(entry)), '\0');
    archive_read_data(reader.get(), content.data(), content.size());
    return content;
  }
  return "";
}

}  // namespace unclone::image
