// What a process must know of the others before it builds on what is stored. It costs the same
// however many objects there are.
//
// The index of chunks is not refreshed for each `put`. Packs never change, and a `put` checks that
// each one which it shares is there, so an old index is mostly harmless. But a collection that has
// failed may have left the removal of a pack under way. So a collection first removes the stamp,
// and whoever finds another stamp than before forgets the objects that have changed.
#pragma once

#include <set>
#include <string>

#include "base/result.h"

namespace unclone::store {

struct Vault;

/// Good for as long as collections are kept out.
struct Survey {
  static Result<Survey> take(Vault& vault);

  /// The packs in which damage was seen.
  std::set<std::string> marked;
};

/// For a collection that has removed the stamp, and whose own index is up to date.
Result<void> renew_stamp(Vault& vault);

/// See Store::seems_whole.
Result<bool> object_seems_whole(Vault& vault, const Survey& survey, const std::string& name);

}  // namespace unclone::store
