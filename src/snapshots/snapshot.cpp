#include "snapshots/snapshot.h"

namespace unclone::snapshots {

Result<void> Snapshot::for_each_own_page(const PieceSink& sink) const {
  if (paused_vm == nullptr) return patch.for_each(sink);
  constexpr std::uint64_t kBatch = 16 * kMiB;
  std::vector<Extent> batch;
  std::uint64_t room = kBatch;
  for (Extent rest : unread) {
    while (rest.length > 0) {
      const std::uint64_t length = std::min(rest.length, room);
      batch.push_back({rest.offset, length});
      rest = {rest.offset + length, rest.length - length};
      room -= length;
      if (room > 0) continue;
      TRY(TRY(paused_vm->read_pages(std::exchange(batch, {}))).for_each(sink));
      room = kBatch;
    }
  }
  return TRY(paused_vm->read_pages(std::move(batch))).for_each(sink);
}

Result<Snapshot> snapshot_of_disk(catalog::Manifest manifest, Fd disk) {
  Snapshot snapshot{.manifest = std::move(manifest), .disk = std::move(disk)};
  snapshot.manifest.cold = true;
  snapshot.manifest.disk_used = space_taken(snapshot.disk);
  TRY(flatten(snapshot));
  return snapshot;
}

Result<void> flatten(Snapshot& snapshot) {
  const auto content = [&](const PieceSink& sink) -> Result<void> {
    if (!snapshot.memory) {
      return snapshot.for_each_own_page([&](std::uint64_t offset, std::string_view bytes) {
        return for_each_nonzero(offset, bytes, sink);
      });
    }
    const scan::Image whole = TRY(view_of(snapshot.memory->image)).with(snapshot.patch);
    for (const scan::Region& region : whole.regions())
      TRY(for_each_nonzero(region.offset, region.bytes, sink));
    return {};
  };
  vmm::VerifiedImage image =
      TRY(vmm::VerifiedImage::assemble(snapshot.manifest.blueprint.size.memory, content));
  snapshot.manifest.memory = MemoryId::random();
  snapshot.memory =
      std::make_shared<MemoryImage>(MemoryImage{snapshot.manifest.memory, std::move(image)});
  snapshot.patch = Pages();
  snapshot.paused_vm = nullptr;
  return {};
}

Result<scan::Image> view_of(const vmm::VerifiedImage& image) {
  TRY(image.wait_for_all());
  return scan::Image::map(image.file());
}

}  // namespace unclone::snapshots
