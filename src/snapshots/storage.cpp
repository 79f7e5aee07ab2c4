#include "snapshots/storage.h"

#include "snapshots/parts.h"
#include "snapshots/streaming.h"
#include "wire/codec.h"

namespace unclone::snapshots {

using catalog::SnapshotRecord;

Result<std::uint64_t> SnapshotStorage::put_memory(const MemoryImage& memory,
                                                  const std::string& tenant) {
  const std::string& owner = memory.owner.empty() ? tenant : memory.owner;
  return store_.put(memory.id.text, owner, owner,
                    std::bind_front(write_memory_parts, std::cref(memory)));
}

Result<std::uint64_t> SnapshotStorage::save(const Snapshot& snapshot,
                                            const SnapshotRecord& record) {
  const MemoryImage& memory = *snapshot.memory;
  share(snapshot.memory);
  std::uint64_t written = 0;
  {
    const std::shared_ptr<Slot> slot = slot_for(memory.id);
    const std::scoped_lock lock(slot->loading);
    if (!TRY(store_.seems_whole(memory.id.text))) written = TRY(put_memory(memory, record.tenant));
  }
  const catalog::Manifest& manifest = record.manifest;
  for (const auto& [listed, stack] : {std::pair(&manifest.memory_deltas, &snapshot.patch),
                                      std::pair(&manifest.disk_deltas, &snapshot.disk)}) {
    if (listed->empty()) continue;
    for (const auto& delta : stack->deltas) written += TRY(deltas.save(delta, record.tenant));
  }
  return written + TRY(store_.put(
                       record.id().text, record.tenant, wire::encode(record),
                       std::bind_front(write_own_parts, std::cref(snapshot), std::cref(manifest))));
}

/// The catalog is not authenticated, so it must agree with the manifest on who may do what.
Result<store::ObjectReader> SnapshotStorage::open(const SnapshotRecord& record) const {
  store::ObjectReader reader = TRY(get_needed(store_, record.id().text));
  const SnapshotRecord sealed = TRY(wire::decode<SnapshotRecord>(reader.description()));
  if (std::tie(sealed.tenant, sealed.occasion, sealed.parent, sealed.source) !=
          std::tie(record.tenant, record.occasion, record.parent, record.source) ||
      record.policy.within(sealed.policy) != record.policy ||
      wire::encode(sealed.manifest) != wire::encode(record.manifest)) {
    return fail(Fault::damaged, "the catalog's record of it differs from its manifest");
  }
  return reader;
}

Result<void> SnapshotStorage::check_record(const SnapshotRecord& record) const {
  return about(fmt::format("snapshot {}", record.id()), without_value(open(record)));
}

Result<void> SnapshotStorage::reseal(const SnapshotRecord& record) const {
  return store_.describe(record.id().text, wire::encode(record));
}

Result<Snapshot> SnapshotStorage::load(const SnapshotRecord& record) {
  return about(fmt::format("snapshot {}", record.id()), read(record));
}

Result<Snapshot> SnapshotStorage::read(const SnapshotRecord& record) {
  const store::ObjectReader reader = TRY(open(record));
  PartsReader parts(settings_.work_folder());
  TRY(reader.copy_to(parts));
  Snapshot snapshot = TRY(std::move(parts).finish(record.manifest));
  if (!record.manifest.memory_deltas.empty())
    snapshot.patch = TRY(deltas.load(record.manifest.memory_deltas, delta::Delta::in_memory));
  TRY(load_disk_deltas(snapshot));
  // A park is given up once it is resumed, so its sandbox must not still depend on the store then.
  snapshot.memory =
      TRY(load_memory(record.manifest.memory, record.occasion == catalog::Occasion::park));
  return snapshot;
}

Result<void> SnapshotStorage::load_disk_deltas(Snapshot& snapshot) {
  if (snapshot.manifest.disk_deltas.empty()) return {};
  snapshot.disk = TRY(deltas.load(snapshot.manifest.disk_deltas,
                                  std::bind_front(delta::Delta::on_disk, settings_.work_folder())));
  return {};
}

Result<Snapshot> SnapshotStorage::load_disk(const SnapshotRecord& record) {
  const auto steps = [&]() -> Result<Snapshot> {
    Snapshot snapshot = TRY(read_disk_parts(TRY(open(record)), settings_.work_folder()));
    snapshot.manifest = record.manifest;
    TRY(load_disk_deltas(snapshot));
    return snapshot;
  };
  return about(fmt::format("snapshot {}", record.id()), steps());
}

Result<std::shared_ptr<const MemoryImage>> SnapshotStorage::load_memory(const MemoryId& id,
                                                                        bool whole) {
  const std::shared_ptr<Slot> slot = slot_for(id);
  const std::scoped_lock lock(slot->loading);
  if (const auto known = in_use(*slot)) {
    if (whole) TRY(known->image.wait_for_all());
    if (!known->image.has_arrived()) return known;
    const auto copy = [&](const PieceSink& sink) {
      return for_each_nonzero(known->image.file(), sink);
    };
    vmm::VerifiedImage image = TRY(vmm::VerifiedImage::assemble(known->image.size(), copy));
    const auto sealed = std::make_shared<const MemoryImage>(
        MemoryImage{id, std::move(image), known->hot, known->owner});
    const std::scoped_lock replacing(mutex_);
    slot->image = sealed;
    return sealed;
  }

  const store::ObjectReader reader = TRY(get_needed(store_, id.text));
  const MemoryParts parts = TRY(MemoryParts::of(reader));
  const auto read_whole = [&](const PieceSink& sink) -> Result<void> {
    TRY(reader.read(*parts.hot, sink));
    return reader.read(*parts.rest, sink);
  };
  vmm::VerifiedImage image = TRY(!whole && streams_images(settings_)
                                     ? stream_image(settings_, store_.root_key(), id)
                                     : vmm::VerifiedImage::assemble(parts.rest->size, read_whole));
  return share(std::make_shared<const MemoryImage>(
      MemoryImage{id, std::move(image), parts.hot->extents, reader.description()}));
}

Result<void> SnapshotStorage::verify(const SnapshotRecord& record, Sound& sound) {
  TRY(TRY(open(record)).verify_beyond(sound.chunks));
  for (const auto* const list : {&record.manifest.memory_deltas, &record.manifest.disk_deltas}) {
    for (const catalog::ListedDelta& delta : *list) {
      if (sound.names.contains(delta.id.text)) continue;
      TRY(TRY(get_needed(store_, delta.id.text)).verify_beyond(sound.chunks));
      sound.names.insert(delta.id.text);
    }
  }
  if (!sound.names.contains(record.manifest.memory.text)) TRY(verify_memory(record, sound.chunks));
  sound.names.insert(record.manifest.memory.text);
  return {};
}

/// Sandboxes that run on a damaged image would be parked on top of it. Theirs is sound, so it is
/// stored again.
Result<void> SnapshotStorage::verify_memory(const SnapshotRecord& record,
                                            store::SoundChunks& sound) {
  const MemoryId& id = record.manifest.memory;
  Result<void> checked =
      get_needed(store_, id.text).and_then([&](const store::ObjectReader& reader) {
        return reader.verify_beyond(sound);
      });
  if (checked || checked.error().fault != Fault::damaged) return checked;
  const std::shared_ptr<Slot> slot = slot_for(id);
  const std::scoped_lock lock(slot->loading);
  if (const auto image = in_use(*slot)) best_effort(put_memory(*image, record.tenant));
  return checked;
}

std::shared_ptr<const MemoryImage> SnapshotStorage::in_use(const Slot& slot) {
  const std::scoped_lock lock(mutex_);
  return slot.image.lock();
}

std::shared_ptr<const MemoryImage> SnapshotStorage::share(
    std::shared_ptr<const MemoryImage> image) {
  const std::shared_ptr<Slot> slot = slot_for(image->id);
  const std::scoped_lock lock(mutex_);
  if (std::shared_ptr<const MemoryImage> known = slot->image.lock()) return known;
  slot->image = image;
  return image;
}

std::vector<MemoryId> SnapshotStorage::images_in_use() {
  const std::scoped_lock lock(mutex_);
  std::vector<MemoryId> ids;
  for (const auto& [id, slot] : slots_) {
    if (!slot->image.expired()) ids.push_back(id);
  }
  return ids;
}

std::uint64_t SnapshotStorage::resident_images() {
  const std::scoped_lock lock(mutex_);
  std::uint64_t total = 0;
  for (const auto& [id, slot] : slots_) {
    if (const std::shared_ptr<const MemoryImage> memory = slot->image.lock())
      total += memory->image.resident();
  }
  return total;
}

std::shared_ptr<SnapshotStorage::Slot> SnapshotStorage::slot_for(const MemoryId& id) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(slots_, [](const auto& entry) {
    return entry.second.use_count() == 1 && entry.second->image.expired();
  });
  return slots_.try_emplace(id, std::make_shared<Slot>()).first->second;
}

Result<void> SnapshotStorage::keep_only(std::set<std::string> names) {
  std::unique_lock lock(mutex_);
  for (const auto& [id, slot] : slots_) {
    const std::shared_ptr<const MemoryImage> memory = slot->image.lock();
    if (memory && memory->image.trouble()) names.insert(id.text);
  }
  lock.unlock();
  for (const std::string& name : TRY(store_.names())) {
    if (!names.contains(name)) TRY(store_.remove(name));
  }
  const std::vector<std::string> unreadable = TRY(store_.collect_garbage()).unreadable;
  if (unreadable.empty()) return {};
  return fail(Fault::damaged,
              "no space is freed while the manifest of {} cannot be read; run 'unclone snapshot "
              "verify', and remove what is damaged",
              unreadable.front());
}

}  // namespace unclone::snapshots
