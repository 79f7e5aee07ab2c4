// How much of its processors, memory and disk a guest uses, over time.
//
// The first two are what the guest's kernel says, so a hostile guest may lie about itself.
#pragma once

#include <deque>
#include <memory>
#include <mutex>

#include "disk/disk.h"
#include "vm/channel.h"

namespace unclone::service {

/// Since the boot, in the kernel's ticks.
struct CpuTimes {
  std::uint64_t busy = 0;
  std::uint64_t idle = 0;
};

struct MemoryUse {
  std::uint64_t total = 0;
  /// What the kernel could not free for a new program.
  std::uint64_t used = 0;
  std::uint64_t cache = 0;
};

struct LoadSample {
  std::int64_t time = 0;
  /// Since the reading before, with all processors together as 100.
  double cpu_percent = 0;
  MemoryUse memory;
  disk::Usage disk;
};

/// From the start of /proc/stat.
std::optional<CpuTimes> parse_cpu_times(std::string_view text);
/// From the start of /proc/meminfo.
std::optional<MemoryUse> parse_memory_use(std::string_view text);

/// Any thread may use it. It costs the guest nothing until somebody watches.
class LoadHistory : public std::enable_shared_from_this<LoadHistory> {
 public:
  static constexpr Milliseconds kInterval = 5s;
  static constexpr std::size_t kMostSamples = 720;

  void watch();
  /// Whether the caller is now to `read`. No reading begins while another waits for its answer.
  bool begin_reading();
  /// Does not wait for the guest.
  void read(vm::Channel& channel, disk::Usage disk);
  /// Oldest first.
  std::vector<LoadSample> samples();

 private:
  void note(std::optional<CpuTimes> times, std::optional<MemoryUse> memory, disk::Usage disk);

  std::mutex mutex_;
  bool watched_ = false;
  bool reading_ = false;
  Deadline next_ = 0s;
  std::optional<CpuTimes> last_times_;
  std::deque<LoadSample> samples_;
};

}  // namespace unclone::service
