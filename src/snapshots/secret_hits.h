// The secrets that a snapshot is known to hold.
#pragma once

#include "snapshots/snapshot.h"

namespace unclone::snapshots {

/// Those of the "NAME=value" entries that look like secrets.
Result<std::vector<IssuedValue>> keys_in(std::span<const std::string> environment, GivenAs as);

/// Notes in the snapshot that it holds `value`.
void note_hit(Snapshot& snapshot, const IssuedValue& value, std::string place);

/// A line for each, to follow a message.
std::string describe(std::span<const catalog::SecretHit> hits);

}  // namespace unclone::snapshots
