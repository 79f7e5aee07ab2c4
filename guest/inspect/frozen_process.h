// A process, seen from outside while all its threads are frozen. Any user may have written its
// memory and its files.
#pragma once

#include <sys/types.h>

#include <cstring>
#include <functional>
#include <optional>

#include "base/process/memory_map.h"
#include "base/result.h"

namespace unclone::inspect {

/// That many bytes of a process's memory or of a file, or nothing if any cannot be read.
using MemoryReader =
    std::function<std::optional<std::string>(std::uint64_t address, std::uint64_t size)>;

template <class Value>
std::optional<Value> read_value(const MemoryReader& read, std::uint64_t address) {
  const std::optional<std::string> bytes = read(address, sizeof(Value));
  if (!bytes) return std::nullopt;
  Value value{};
  std::memcpy(&value, bytes->data(), sizeof value);
  return value;
}

/// "libc.so.6" for /usr/lib/libc.so.6, also after the file was deleted.
std::string_view file_name_of(std::string_view path);

struct FrozenProcess {
  /// `live_thread` is `pid`, unless the first thread has ended.
  static Result<FrozenProcess> open(pid_t pid, pid_t live_thread, Path program);

  const Mapping* mapping_at(std::uint64_t address) const;
  /// The first mapping of a file whose name, without its folders, starts with `prefix`.
  const Mapping* find_library(std::string_view prefix) const;
  /// Reads the program's own file.
  MemoryReader program_file() const;

  pid_t pid = 0;
  pid_t live_thread = 0;
  Path program;
  std::vector<Mapping> map;
  MemoryReader read;
};

}  // namespace unclone::inspect
