#include "vm/image_note.h"

#include <sys/stat.h>

#include "base/io/file.h"

namespace unclone::vm {
namespace {

constexpr const char* kImageNote = "image";

Result<std::string> file_identity(const vmm::VerifiedImage& image) {
  struct stat status{};
  if (::fstat(image.file().get(), &status) != 0) return fail_errno("look at a memory image");
  return fmt::format("{} {} {}.{} ", status.st_dev, status.st_ino, status.st_mtim.tv_sec,
                     status.st_mtim.tv_nsec);
}

}  // namespace

Result<void> note_image(const WorkFolder& folder, const snapshots::MemoryImage& memory) {
  return write_file(folder / kImageNote, TRY(file_identity(memory.image)) + memory.id.text);
}

Result<MemoryId> identify_image(const WorkFolder& folder, const vmm::VerifiedImage& image,
                                const MemoryId& at_launch) {
  if (!path_exists(folder / kImageNote)) return at_launch;
  const std::string note = TRY(read_file(folder / kImageNote));
  const std::string identity = TRY(file_identity(image));
  if (!note.starts_with(identity)) return MemoryId::random();
  return MemoryId::parse(note.substr(identity.size())).value_or(MemoryId::random());
}

}  // namespace unclone::vm
