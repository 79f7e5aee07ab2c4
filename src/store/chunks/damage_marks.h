// The packs that new objects must not share chunks with, as an object in them was found damaged.
#pragma once

#include <mutex>
#include <set>

#include "store/back_ends/back_end.h"
#include "store/format.h"

namespace unclone::store {

class DamageMarks {
 public:
  explicit DamageMarks(BackEnd& back_end) : back_end_(&back_end) {}

  /// If the back end refuses the marks, they hold in this process alone.
  void add(const std::vector<Pack>& packs);
  /// Those of every process.
  Result<std::set<std::string>> all();

 private:
  BackEnd* back_end_;
  std::mutex mutex_;
  std::set<std::string> own_;
};

}  // namespace unclone::store
