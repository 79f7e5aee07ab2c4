#include "base/process/host_memory.h"

#include "base/io/file.h"
#include "base/text/kernel_tables.h"
#include "base/text/text.h"
#include "base/text/units.h"

namespace unclone {

Result<HostMemory> read_host_memory() {
  HostMemory memory;
  const std::string text = TRY(read_file("/proc/meminfo"));
  memory.total = number_after(text, "MemTotal:").value_or(0) * kKiB;
  memory.available = number_after(text, "MemAvailable:").value_or(0) * kKiB;
  for (const char* limit :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    const std::string bytes = read_file(limit).value_or("");
    memory.total =
        std::min(memory.total, parse_number<std::uint64_t>(trim(bytes)).value_or(UINT64_MAX));
  }
  return memory;
}

}  // namespace unclone
