// Which pages of which delta or image are traces of which value, as far as searches have found.
#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

#include "base/io/extents.h"

namespace unclone::scan {

/// It forgets what has not been asked for in a long time. Any thread may use it.
class KnownTraces {
 public:
  /// `sought` is a digest, so no secret is kept here.
  std::optional<Extents> recall(const std::string& source, const std::string& sought);
  void remember(const std::string& source, const std::string& sought, Extents traces);

 private:
  void keep(std::string key, Extents traces);

  std::mutex mutex_;
  std::unordered_map<std::string, Extents> recent_;
  std::unordered_map<std::string, Extents> earlier_;
  std::uint64_t recent_bytes_ = 0;
};

}  // namespace unclone::scan
