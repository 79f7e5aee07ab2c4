#include "service/host_memory.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

namespace unclone::service {

Result<HostMemory> read_host_memory() {
  HostMemory memory;
  const std::string text = TRY(read_file("/proc/meminfo"));
  for (const std::string_view line : split(text, '\n')) {
    const std::string_view value = line.substr(line.find(':') + 1);
    if (line.starts_with("MemTotal:")) memory.total = TRY(parse_size(value));
    if (line.starts_with("MemAvailable:")) memory.available = TRY(parse_size(value));
  }
  for (const char* limit :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    const std::string bytes = read_file(limit).value_or("");
    memory.total =
        std::min(memory.total, parse_number<std::uint64_t>(trim(bytes)).value_or(UINT64_MAX));
  }
  return memory;
}

}  // namespace unclone::service
