// The chunks that a new object is known to have in common with stored ones.
#pragma once

#include "store/chunks/chunk.h"
#include "store/hints.h"
#include "store/object_reader.h"

namespace unclone::store {

class KnownChunks {
 public:
  /// Refuses another tenant's object. `source` must outlive this.
  Result<void> add(const Source& source, const ObjectReader& reader, const Secret& tenant_key);
  /// For a window of the new object.
  std::optional<ChunkIdentity> find(std::string_view part, const Window& window) const;

 private:
  struct Opened {
    const Source* source;
    ObjectReader reader;
    const Part* part;
  };

  std::vector<Opened> sources_;
};

}  // namespace unclone::store
