// Looking for secrets in a snapshot: those that were issued, and whatever looks like one.
#pragma once

#include "sandbox/guest.h"
#include "sandbox/host.h"
#include "scan/scanner.h"

namespace unclone::sandbox {

/// Those of the "NAME=value" entries that look like secrets.
Result<std::vector<IssuedValue>> keys_in(std::span<const std::string> environment, GivenAs as);

/// Notes in the snapshot that it holds `value`.
void note_hit(Snapshot& snapshot, const IssuedValue& value, std::string place);

/// A line for each, to follow a message.
std::string describe(std::span<const catalog::SecretHit> hits);

/// Notes in the snapshot which of `issued` it holds, and where. `guest` is the one that it was
/// taken from, running again, and is asked whose memory that is.
Result<void> search_for_secrets(Host& host, const Guest& guest, std::span<const IssuedValue> issued,
                                Snapshot& snapshot);

struct ScannedPart {
  /// "memory", "disk", "layer 2", or a file's name.
  std::string name;
  scan::Report report;
};

Result<std::vector<ScannedPart>> scan_snapshot(Host& host, const Snapshot& snapshot,
                                               const scan::Scanner& scanner);

/// Fails, listing them, if the snapshot has findings that `allowed` does not name.
Result<void> require_clean(Host& host, const Snapshot& snapshot, std::vector<std::string> allowed);

}  // namespace unclone::sandbox
