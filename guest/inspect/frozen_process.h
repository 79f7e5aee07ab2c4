// A process, seen from outside while all its threads are frozen. Any user may have written its
// memory and its files.
#pragma once

#include <sys/types.h>

#include "base/process/memory_map.h"
#include "base/result.h"
#include "inspect/memory_reader.h"
#include "inspect/modules.h"
#include "inspect/served_files.h"

namespace unclone::inspect {

/// "libc.so.6" for /usr/lib/libc.so.6, also after the file was deleted.
std::string_view file_name_of(std::string_view path);

struct FrozenProcess {
  /// `live_thread` is `pid`, unless the first thread has ended.
  static Result<FrozenProcess> open(pid_t pid, pid_t live_thread, Path program,
                                    const Devices& served = served_devices());

  const Mapping* mapping_at(std::uint64_t address) const;
  /// The first mapping of a file whose name, without its folders, starts with `prefix`.
  const Mapping* find_library(std::string_view prefix) const;

  pid_t pid = 0;
  pid_t live_thread = 0;
  Path program;
  std::vector<Mapping> map;
  MemoryReader read;
  /// Reads the file of a mapping, even if it was deleted or lies in a container.
  std::function<MemoryReader(const Mapping&)> open_file;
  std::vector<Module> modules;
  /// It is not frozen yet, and is read only so that what is slow to learn is known by then. Its
  /// threads must be left alone, and nothing that is found in it counts.
  bool still_runs = false;
};

}  // namespace unclone::inspect
