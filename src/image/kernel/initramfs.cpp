#include "image/kernel/initramfs.h"

#include <archive.h>
#include <archive_entry.h>
#include <sys/stat.h>

#include <memory>

#include "base/io/file.h"
#include "image/embedded.h"

namespace unclone::image {
namespace {

bool add_entry(archive* cpio, const std::string& name, mode_t mode, std::string_view content) {
  const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(),
                                                                            archive_entry_free);
  archive_entry_set_pathname(entry.get(), name.c_str());
  archive_entry_set_mode(entry.get(), mode);
  archive_entry_set_nlink(entry.get(), 1);
  archive_entry_set_size(entry.get(), std::ssize(content));
  return archive_write_header(cpio, entry.get()) == ARCHIVE_OK &&
         (content.empty() ||
          archive_write_data(cpio, content.data(), content.size()) == std::ssize(content));
}

bool add_runtimes(archive* cpio) {
  const std::string_view tar = embedded::runtimes();
  const std::unique_ptr<archive, decltype(&archive_read_free)> files(archive_read_new(),
                                                                     archive_read_free);
  bool written = archive_read_support_format_tar(files.get()) == ARCHIVE_OK &&
                 archive_read_open_memory(files.get(), tar.data(), tar.size()) == ARCHIVE_OK &&
                 add_entry(cpio, "runtimes", S_IFDIR | 0755, {});
  archive_entry* entry = nullptr;
  while (written && archive_read_next_header(files.get(), &entry) == ARCHIVE_OK) {
    std::string content(archive_entry_size(entry), '\0');
    written =
        archive_read_data(files.get(), content.data(), content.size()) == std::ssize(content) &&
        add_entry(cpio, std::string("runtimes/") + archive_entry_pathname(entry), S_IFREG | 0644,
                  content);
  }
  return written;
}

Result<void> write_initramfs(const Kernel& kernel, const Path& path) {
  const std::unique_ptr<archive, decltype(&archive_write_free)> cpio(archive_write_new(),
                                                                     archive_write_free);
  bool written = archive_write_set_format_cpio_newc(cpio.get()) == ARCHIVE_OK &&
                 archive_write_open_filename(cpio.get(), path.c_str()) == ARCHIVE_OK &&
                 add_entry(cpio.get(), "init", S_IFREG | 0755, embedded::agent()) &&
                 add_runtimes(cpio.get()) && add_entry(cpio.get(), "modules", S_IFDIR | 0755, {});
  for (const std::string& name : TRY(list_folder(kernel.modules))) {
    const std::string code = TRY(read_file(kernel.modules / name));
    written = written && add_entry(cpio.get(), "modules/" + name, S_IFREG | 0644, code);
  }
  if (written && archive_write_close(cpio.get()) == ARCHIVE_OK) return {};
  return system_failure(archive_errno(cpio.get()), fmt::format("write {}", path));
}

}  // namespace

Result<vmm::Boot> prepare_boot(const Kernel& kernel, const WorkFolder& folder) {
  vmm::Boot boot{
      .kernel = kernel.image, .initramfs = folder / "initramfs", .elf_kernel = kernel.elf};
  TRY(write_initramfs(kernel, boot.initramfs));
  return boot;
}

}  // namespace unclone::image
