#include "snapshots/parts.h"

#include <map>

#include "base/io/work_folder.h"
#include "wire/codec.h"

namespace unclone::snapshots {
namespace {

constexpr std::uint64_t kLargestSmallPart = 256 * kMiB;
// An element can be one byte in a part and dozens in memory. No stored snapshot has so many.
constexpr std::size_t kMostChangedRuns = std::size_t{1} << 24;
constexpr std::size_t kMostHeldSecrets = std::size_t{1} << 16;

Result<void> write_small_part(store::ObjectWriter& writer, const char* name,
                              std::string_view bytes) {
  TRY(writer.begin_part(name, bytes.size()));
  return bytes.empty() ? Result<void>() : writer.add(0, bytes);
}

/// Passes on those bytes of a piece that lie within `extents`, or else those that do not.
Result<void> add_where(store::ObjectWriter& writer, std::span<const Extent> extents, bool within,
                       std::uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const auto next = std::ranges::upper_bound(extents, offset, {}, &Extent::end);
    const bool inside = next != extents.end() && next->offset <= offset;
    std::uint64_t length = bytes.size();
    if (next != extents.end())
      length = std::min(length, (inside ? next->end() : next->offset) - offset);
    if (inside == within) TRY(writer.add(offset, bytes.substr(0, length)));
    offset += length;
    bytes.remove_prefix(length);
  }
  return {};
}

Result<void> decode_held(Snapshot& snapshot, std::string& secrets, std::string& environment) {
  snapshot.held_secrets =
      TRY(wire::decode<std::vector<IssuedValue>>(Secret::take(secrets).reveal(), kMostHeldSecrets));
  if (environment.empty()) return {};
  snapshot.environment =
      TRY(wire::decode<std::vector<Secret>>(Secret::take(environment).reveal(), kMostHeldSecrets));
  return {};
}

}  // namespace

Result<MemoryParts> MemoryParts::of(const store::ObjectReader& reader) {
  const store::Part* const hot = TRY(reader.part("hot"));
  return MemoryParts{hot, TRY(reader.part("rest"))};
}

Result<void> write_memory_parts(const MemoryImage& memory, store::ObjectWriter& writer) {
  const scan::Image image = TRY(view_of(memory.image));
  for (const bool hot : {true, false}) {
    TRY(writer.begin_part(hot ? "hot" : "rest", memory.image.size()));
    for (const scan::Region& region : image.regions()) {
      TRY(for_each_nonzero(region.offset, region.bytes,
                           [&](std::uint64_t offset, std::string_view bytes) {
                             return add_where(writer, memory.hot, hot, offset, bytes);
                           }));
    }
  }
  return {};
}

Result<void> write_own_parts(const Snapshot& snapshot, store::ObjectWriter& writer) {
  const PieceSink add = std::bind_front(&store::ObjectWriter::add, &writer);
  TRY(write_small_part(writer, "layout", wire::encode(snapshot.own_extents())));
  TRY(writer.begin_part("patch", snapshot.memory->image.size()));
  TRY(snapshot.for_each_own_page(add));
  TRY(write_small_part(writer, "devices", snapshot.devices));
  std::string secrets = wire::encode(snapshot.held_secrets);
  TRY(write_small_part(writer, "secrets", Secret::take(secrets).reveal()));
  if (!snapshot.environment.empty()) {
    std::string environment = wire::encode(snapshot.environment);
    TRY(write_small_part(writer, "environment", Secret::take(environment).reveal()));
  }
  TRY(writer.begin_part("disk", TRY(snapshot.disk.size())));
  return for_each_nonzero(snapshot.disk, add);
}

Result<Snapshot> read_disk_parts(const store::ObjectReader& reader, const PieceSink& disk) {
  std::map<std::string, std::string> small = {{"secrets", ""}, {"environment", ""}};
  for (const store::Part& part : reader.parts()) {
    const auto found = small.find(part.name);
    if (found == small.end()) continue;
    found->second.resize(part.size);
    TRY(reader.read(part, [&](std::uint64_t offset, std::string_view bytes) {
      bytes.copy(&found->second[offset], bytes.size());
      return Result<void>();
    }));
  }
  Snapshot snapshot;
  TRY(decode_held(snapshot, small["secrets"], small["environment"]));
  TRY(reader.read(*TRY(reader.part("disk")), disk));
  return snapshot;
}

Result<void> PartsReader::begin_part(std::string name, std::uint64_t size) {
  part_ = std::move(name);
  size_ = size;
  if (part_ == "patch") return begin_patch();
  if (part_ != "disk") return {};
  if (size > 1024 * kGiB) return fail(Fault::damaged, "its disk is larger than any sandbox's");
  snapshot_.disk = TRY(TRY(WorkFolder::create(work_)).make_nameless_file());
  return snapshot_.disk.resize(size);
}

Result<void> PartsReader::begin_patch() {
  std::vector<Extent> extents = TRY(wire::decode<std::vector<Extent>>(layout_, kMostChangedRuns));
  std::uint64_t end = 0;
  for (const Extent& extent : extents) {
    if (extent.offset < end || extent.offset > size_ || extent.length == 0 ||
        extent.length > size_ - extent.offset) {
      return fail(Fault::damaged, "its changed pages are out of order, or outside its memory");
    }
    end = extent.end();
  }
  snapshot_.patch = TRY(Pages::allocate(std::move(extents)));
  unfilled_ = snapshot_.patch.bytes();
  return {};
}

Result<void> PartsReader::add_small(std::string& bytes, std::uint64_t offset,
                                    std::string_view piece) const {
  if (size_ > kLargestSmallPart || offset + piece.size() > size_) {
    return fail(Fault::damaged, "its part '{}' is too large", part_);
  }
  bytes.resize(size_);
  piece.copy(&bytes[offset], piece.size());
  return {};
}

Result<void> PartsReader::add(std::uint64_t offset, std::string_view bytes) {
  if (part_ == "layout") return add_small(layout_, offset, bytes);
  if (part_ == "devices") return add_small(snapshot_.devices, offset, bytes);
  if (part_ == "secrets") return add_small(secrets_, offset, bytes);
  if (part_ == "environment") return add_small(environment_, offset, bytes);
  if (part_ == "disk") return snapshot_.disk.write_at(offset, bytes);
  if (part_ != "patch") return {};
  if (bytes.size() > unfilled_.size())
    return fail(Fault::damaged, "it has more pages than it lists");
  unfilled_ = unfilled_.subspan(bytes.copy(unfilled_.data(), bytes.size()));
  return {};
}

Result<Snapshot> PartsReader::finish(catalog::Manifest manifest) && {
  if (!unfilled_.empty() || !snapshot_.disk || (snapshot_.devices.empty() && !manifest.cold)) {
    return fail(Fault::damaged, "a part of it is missing");
  }
  TRY(decode_held(snapshot_, secrets_, environment_));
  snapshot_.manifest = std::move(manifest);
  return std::move(snapshot_);
}

}  // namespace unclone::snapshots
