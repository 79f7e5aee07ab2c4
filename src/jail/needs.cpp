#include "jail/needs.h"

#include <fcntl.h>

#include <mutex>

#include "base/process/tool.h"
#include "base/text/text.h"

namespace unclone::jail {

Result<std::vector<Path>> files_of_program(const Path& program) {
  // A static program ignores the variable, and must then end at once.
  const std::string listing = TRY(run_tool({.arguments = {program, "--version"},
                                            .environment = {"LD_TRACE_LOADED_OBJECTS=1"},
                                            .enclosure = Enclosure()},
                                           30s));
  std::vector<Path> files = {program, "/etc/ld.so.cache"};
  // "libc.so.6 => /lib/libc.so.6 (0x7f00)", or the path alone.
  for (const std::string_view line : split(listing, '\n')) {
    const std::size_t start = line.find('/');
    const std::size_t end = line.rfind(" (0x");
    if (start < end && end != std::string_view::npos) {
      files.emplace_back(line.substr(start, end - start));
    }
  }
  return files;
}

Result<std::vector<Path>> own_files() {
  static std::mutex mutex;
  static std::vector<Path> files;
  const std::scoped_lock lock(mutex);
  if (files.empty()) {
    // After an upgrade, the name is that of its successor.
    const std::string name = TRY(Fd::open("/proc/self/exe", O_PATH)).name();
    files = TRY(files_of_program(name.substr(0, name.rfind(" (deleted)"))));
  }
  return files;
}

}  // namespace unclone::jail
