// Where a function puts the result of one of its calls, or anything that it makes from the result.
//
// This reads the function from top to bottom, so it sees no values and takes every branch.
// Its answer only ever decides a warning.
#pragma once

#include "python/bytecode.h"

namespace unclone::runtimes {

struct Place {
  enum class Kind : std::uint8_t {
    /// `root = value`
    kVariable,
    /// `root.a.name = value`, `root.name["key"] = value`, `root.name.seed(value)`
    kMember,
    /// `root.name.append(value)`, `root.name[key] = value`
    kCollection,
  };

  Kind kind = Kind::kVariable;
  Variable root;
  PyObject* name = nullptr;
  /// One loop has both the call and the store.
  bool is_in_loop = false;
  /// That loop only counts, goes on until the collection is long enough, or also takes from it: it
  /// fills a pool.
  bool is_filled = false;
  /// The function also takes from it in runs that do not draw, or is named for refilling it.
  bool is_drained = false;
};

struct Flow {
  /// The one that is likely to last longest.
  std::optional<Place> place;
  /// Or yielded.
  bool is_returned = false;
};

/// `call` is a position in the call's instruction. Nothing, with an exception set, if it fails.
std::optional<Flow> follow_result(const Object& code, int call);

}  // namespace unclone::runtimes
