// What a caller knows of the object that it stores, which makes a `put` cheaper.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/io/extents.h"

namespace unclone::store {

/// Within `runs`, the new object's part `into` has the same bytes as that part of another object,
/// wherever both have some. They are then not hashed again. The other object need not exist.
struct Source {
  std::string object;
  std::string part;
  Extents runs;
  std::string into;
};

struct Hints {
  /// About how many bytes will be added. A small object is not worth a look at all that other
  /// processes have stored, and a large one is kept out of the page cache.
  std::optional<std::uint64_t> size;
  std::vector<Source> sources;
};

}  // namespace unclone::store
