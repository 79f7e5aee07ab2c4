#include "sandbox/snapshot.h"

namespace unclone::sandbox {

Result<void> flatten(Snapshot& snapshot) {
  const auto content = [&](const PieceSink& sink) -> Result<void> {
    if (!snapshot.memory) {
      return snapshot.patch.for_each([&](std::uint64_t offset, std::string_view bytes) {
        return for_each_nonzero(offset, bytes, sink);
      });
    }
    TRY(for_each_nonzero(snapshot.memory->image.file(), sink));
    return snapshot.patch.for_each(sink);
  };
  vmm::VerifiedImage image =
      TRY(vmm::VerifiedImage::assemble(snapshot.manifest.blueprint.size.memory, content));
  snapshot.manifest.memory = MemoryId::random();
  snapshot.memory =
      std::make_shared<MemoryImage>(MemoryImage{snapshot.manifest.memory, std::move(image)});
  snapshot.patch = Pages();
  return {};
}

}  // namespace unclone::sandbox
