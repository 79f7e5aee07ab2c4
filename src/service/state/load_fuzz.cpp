// What a hostile guest may give for /proc/stat and /proc/meminfo.
#include "service/state/load_history.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const std::string text(data, size);
  for (const std::string& file :
       {text, "cpu 1 1 1 " + text, "MemAvailable: 9\nCached: 9\nMemTotal: " + text}) {
    const auto times = unclone::service::parse_cpu_times(file);
    if (times && times->busy + times->idle < times->busy) std::abort();
    const auto memory = unclone::service::parse_memory_use(file);
    if (memory && memory->used > memory->total) std::abort();
  }
  return 0;
}
