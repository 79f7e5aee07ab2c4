#include "sandbox/shelf.h"

#include "base/work_folder.h"
#include "wire/codec.h"

namespace unclone::sandbox {
namespace {

using store::ObjectReader;
using store::ObjectWriter;

PieceSink into(ObjectWriter& writer) {
  return [&](std::uint64_t offset, std::string_view bytes) { return writer.add(offset, bytes); };
}

Result<void> write_sparse_part(ObjectWriter& writer, const char* name, const Fd& file) {
  TRY(writer.begin_part(name, TRY(file.size())));
  return for_each_nonzero(file, into(writer));
}

/// Reads a part's pieces into one buffer, one after the other.
Result<void> read_packed(const ObjectReader& reader, const store::Part& part,
                         std::span<char> rest) {
  return reader.read(part, [&](std::uint64_t /*offset*/, std::string_view bytes) {
    rest = rest.subspan(bytes.copy(rest.data(), rest.size()));
    return Result<void>();
  });
}

Result<Pages> read_patch(const ObjectReader& reader) {
  const store::Part& part = *TRY(reader.part("patch"));
  std::vector<Extent> extents;
  for (const store::Chunk& chunk : part.chunks) {
    extents.insert(extents.end(), chunk.pieces.begin(), chunk.pieces.end());
  }
  Pages patch = TRY(Pages::allocate(std::move(extents)));
  TRY(read_packed(reader, part, patch.bytes()));
  return patch;
}

Result<std::string> read_devices(const ObjectReader& reader) {
  const store::Part& part = *TRY(reader.part("devices"));
  std::string devices(part.size, '\0');
  TRY(read_packed(reader, part, devices));
  return devices;
}

Result<Fd> read_disk(const ObjectReader& reader, const Path& work) {
  const store::Part& part = *TRY(reader.part("disk"));
  Fd disk = TRY(TRY(WorkFolder::create(work)).make_nameless_file());
  TRY(disk.resize(part.size));
  TRY(reader.read(part, [&](std::uint64_t offset, std::string_view bytes) {
    return disk.write_at(offset, bytes);
  }));
  return disk;
}

}  // namespace

Result<void> Shelf::save(const Snapshot& snapshot) {
  const MemoryImage& memory = *snapshot.memory;
  share(snapshot.memory);
  {
    const std::shared_ptr<Slot> slot = slot_for(memory.id);
    const std::scoped_lock lock(slot->loading);
    if (!store_.has(memory.id.text)) {
      TRY(store_.put(memory.id.text, "", [&](ObjectWriter& writer) {
        return write_sparse_part(writer, "memory", memory.image.file());
      }));
    }
  }
  const auto parts = [&](ObjectWriter& writer) -> Result<void> {
    TRY(writer.begin_part("patch", memory.image.size()));
    TRY(snapshot.patch.for_each(into(writer)));
    TRY(writer.begin_part("devices", snapshot.devices.size()));
    TRY(writer.add(0, snapshot.devices));
    return write_sparse_part(writer, "disk", snapshot.disk);
  };
  return store_.put(snapshot.manifest.id.text, wire::encode(snapshot.manifest), parts);
}

Result<Snapshot> Shelf::load(const SnapshotId& id) {
  return about(fmt::format("snapshot {}", id), read(id));
}

Result<Snapshot> Shelf::read(const SnapshotId& id) {
  const ObjectReader reader = TRY(store_.get(id.text));
  Snapshot snapshot;
  snapshot.manifest = TRY(wire::decode<catalog::Manifest>(reader.description()));
  snapshot.memory = TRY(load_memory(snapshot.manifest.memory));
  snapshot.patch = TRY(read_patch(reader));
  snapshot.devices = TRY(read_devices(reader));
  snapshot.disk = TRY(read_disk(reader, work_));
  return snapshot;
}

Result<std::shared_ptr<const MemoryImage>> Shelf::load_memory(const MemoryId& id) {
  const std::shared_ptr<Slot> slot = slot_for(id);
  const std::scoped_lock lock(slot->loading);
  if (const std::scoped_lock counting(mutex_); auto in_use = slot->image.lock()) return in_use;
  const ObjectReader reader = TRY(store_.get(id.text));
  const store::Part& part = *TRY(reader.part("memory"));
  vmm::VerifiedImage image = TRY(vmm::VerifiedImage::assemble(
      part.size, [&](const PieceSink& sink) { return reader.read(part, sink); }));
  return share(std::make_shared<const MemoryImage>(MemoryImage{id, std::move(image)}));
}

Result<void> Shelf::verify(const catalog::Manifest& manifest) const {
  for (const std::string& name : {manifest.id.text, manifest.memory.text})
    TRY(TRY(store_.get(name)).verify());
  return {};
}

std::shared_ptr<const MemoryImage> Shelf::share(std::shared_ptr<const MemoryImage> image) {
  const std::shared_ptr<Slot> slot = slot_for(image->id);
  const std::scoped_lock lock(mutex_);
  if (std::shared_ptr<const MemoryImage> in_use = slot->image.lock()) return in_use;
  slot->image = image;
  return image;
}

std::uint64_t Shelf::resident_images() {
  const std::scoped_lock lock(mutex_);
  std::uint64_t total = 0;
  for (const auto& [id, slot] : slots_) {
    if (const std::shared_ptr<const MemoryImage> memory = slot->image.lock())
      total += memory->image.resident();
  }
  return total;
}

std::shared_ptr<Shelf::Slot> Shelf::slot_for(const MemoryId& id) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(slots_, [](const auto& entry) {
    return entry.second.use_count() == 1 && entry.second->image.expired();
  });
  return slots_.try_emplace(id, std::make_shared<Slot>()).first->second;
}

Result<void> Shelf::keep_only(const std::set<std::string>& names) const {
  for (const std::string& name : TRY(store_.names())) {
    if (!names.contains(name)) TRY(store_.remove(name));
  }
  return {};
}

}  // namespace unclone::sandbox
