// A process's mappings, from /proc/PID/maps or smaps.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace unclone {

struct Mapping {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  /// Writable, and no other process sees what is written.
  bool is_own = false;
  bool wipe_on_fork = false;
  /// The file's path. The process chose it.
  std::string name;
  /// It maps no file.
  bool is_anonymous = false;
};

/// In order of address. Lines that make no sense are skipped.
std::vector<Mapping> parse_memory_map(std::string_view smaps);

/// Whether every byte of the range lies in mappings that are the process's own.
bool is_own_memory(std::span<const Mapping> map, std::uint64_t address, std::uint64_t size);

}  // namespace unclone
