// The root key, from which all others come. The master key wraps nothing else.
#pragma once

#include <mutex>

#include "store/back_ends/back_end.h"

namespace unclone::store {

class KeyRing {
 public:
  /// `lock` is the file through which this host's processes take turns.
  KeyRing(BackEnd& back_end, Path lock, KeySource source)
      : back_end_(&back_end), lock_(std::move(lock)), source_(std::move(source)) {}

  /// Returns the root key, which is made if the back end is empty.
  Result<Secret> open();
  Result<void> rotate();
  Result<void> rotate_to(const KeySource& source);

 private:
  Result<void> create();
  Result<Secret> unwrap();

  BackEnd* back_end_;
  Path lock_;
  std::mutex mutex_;
  KeySource source_;
};

}  // namespace unclone::store
