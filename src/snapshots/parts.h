// How a snapshot and its memory image lie in the parts of stored objects.
#pragma once

#include "snapshots/snapshot.h"
#include "store/object_reader.h"

namespace unclone::snapshots {

/// What a restore is known to touch is a part of its own, so that it is fetched in one go.
struct MemoryParts {
  static Result<MemoryParts> of(const store::ObjectReader& reader);

  const store::Part* hot = nullptr;
  const store::Part* rest = nullptr;
};

Result<void> write_memory_parts(const MemoryImage& memory, store::ObjectWriter& writer);

/// All of a snapshot but its manifest and its memory image.
Result<void> write_own_parts(const Snapshot& snapshot, store::ObjectWriter& writer);

/// Those that a boot needs, and no byte of the others, which may be damaged. The disk goes to
/// `disk`.
Result<Snapshot> read_disk_parts(const store::ObjectReader& reader, const PieceSink& disk);

/// Takes those parts back. They may come from an imported file, so it distrusts their sizes.
class PartsReader final : public store::ObjectWriter {
 public:
  /// The disk gets a nameless file in a folder under `work`.
  explicit PartsReader(Path work) : work_(std::move(work)) {}

  Result<void> begin_part(std::string name, std::uint64_t size) override;
  Result<void> add(std::uint64_t offset, std::string_view bytes) override;
  Result<Snapshot> finish(catalog::Manifest manifest = {}) &&;

 private:
  Result<void> add_small(std::string& bytes, std::uint64_t offset, std::string_view piece) const;
  Result<void> begin_patch();

  Path work_;
  std::string part_;
  std::uint64_t size_ = 0;
  std::string layout_;
  std::string secrets_;
  std::string environment_;
  /// The patch's bytes that have not come yet.
  std::span<char> unfilled_;
  Snapshot snapshot_;
};

}  // namespace unclone::snapshots
