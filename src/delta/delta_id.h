// The name of a delta, on a host and in the store.
#pragma once

#include "base/id.h"

namespace unclone {

struct DeltaKind {
  static constexpr std::string_view kPrefix = "dl_";
  static constexpr std::string_view kNoun = "delta";
};

/// Two deltas with the same ID have the same content.
using DeltaId = Id<DeltaKind>;

}  // namespace unclone
