#include "snapshots/snapshot.h"

namespace unclone::snapshots {
namespace {

std::vector<catalog::ListedDelta> list_of(const delta::Stack& stack) {
  std::vector<catalog::ListedDelta> list;
  list.reserve(stack.deltas.size());
  for (const auto& delta : stack.deltas) list.push_back({delta->id, length_of(delta->data)});
  return list;
}

}  // namespace

Result<void> Snapshot::for_each_own_page(const PieceSink& sink) const {
  if (paused_vm == nullptr) return patch.for_each(patch.held(), sink);
  for (Extents& batch : in_batches(unread, 16 * kMiB))
    TRY(TRY(paused_vm->read_pages(std::move(batch))).for_each(sink));
  return {};
}

void Snapshot::describe_content() {
  if (memory) manifest.memory = memory->id;
  if (memory) manifest.image_bytes = length_of(memory->image.data());
  manifest.memory_deltas = list_of(patch);
  manifest.disk_deltas = list_of(disk);
  manifest.disk_used = disk.data_size();
  manifest.own_memory = length_of(own_extents());
}

Result<Snapshot> snapshot_of_disk(catalog::Manifest manifest, delta::Stack disk) {
  Snapshot snapshot{.manifest = std::move(manifest), .disk = std::move(disk)};
  snapshot.manifest.cold = true;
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
    const scan::Image whole = TRY(view_of_memory(snapshot));
    for (const scan::Region& region : whole.regions())
      TRY(for_each_nonzero(region.offset, region.bytes, sink));
    return {};
  };
  vmm::VerifiedImage image =
      TRY(vmm::VerifiedImage::assemble(snapshot.manifest.blueprint.size.memory, content));
  MemoryImage flat{MemoryId::random(), std::move(image)};
  if (snapshot.memory) flat.origins = origins_in(*snapshot.memory, snapshot.patch);
  snapshot.memory = std::make_shared<MemoryImage>(std::move(flat));
  snapshot.patch = {};
  snapshot.paused_vm = nullptr;
  snapshot.describe_content();
  return {};
}

std::vector<delta::Origin> origins_in(const MemoryImage& memory, const delta::Stack& patch,
                                      const Extents& except) {
  std::vector<delta::Origin> origins = {
      {memory.id.text, without(memory.image.data(), unite(patch.held(), except))}};
  for (std::size_t at = 0; const Extents& visible : patch.visible())
    origins.push_back({patch.deltas[at++]->id.text, without(visible, except)});
  return origins;
}

Result<scan::Image> view_of(const vmm::VerifiedImage& image) {
  TRY(image.wait_for_all());
  return scan::Image::map(image.file());
}

Result<scan::Image> view_of(const delta::Stack& stack, scan::Image beneath) {
  for (const auto& delta : stack.deltas)
    beneath = beneath.with(TRY(scan::Image::map(delta->file)), delta->held);
  return beneath;
}

Result<scan::Image> view_of_memory(const Snapshot& snapshot) {
  return view_of(snapshot.patch, TRY(view_of(snapshot.memory->image)));
}

}  // namespace unclone::snapshots
