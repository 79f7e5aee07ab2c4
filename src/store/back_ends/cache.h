// Chunks from a remote back end, kept as they came: encrypted, one file each.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "base/io/fd.h"

namespace unclone::store {

/// Shared between processes. Nothing in it is trusted or flushed: a reader checks what it finds,
/// and a chunk that fails is fetched and kept again.
class Cache {
 public:
  struct Entry {
    std::string_view name;
    std::string_view stored;
  };

  Cache(Path folder, std::uint64_t limit) : folder_(std::move(folder)), limit_(limit) {}

  bool has(std::string_view name) const;
  std::optional<std::string> find(std::string_view name) const;
  /// Makes room by dropping what was used longest ago.
  Result<void> keep(std::span<const Entry> entries) const;

 private:
  Path path_of(std::string_view name) const;
  /// Returns the size of what is left.
  Result<std::uint64_t> shrink_to(std::uint64_t size) const;

  Path folder_;
  std::uint64_t limit_;
};

}  // namespace unclone::store
