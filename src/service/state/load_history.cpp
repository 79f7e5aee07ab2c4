#include "service/state/load_history.h"

#include <algorithm>
#include <atomic>

#include "base/io/sparse.h"
#include "base/text/kernel_tables.h"
#include "base/text/units.h"
#include "wire/files.h"
#include "wire/image.h"

namespace unclone::service {
namespace {

constexpr std::uint32_t kProcFileStart = 1024;

/// None is so large that a sum of them, or a change of unit, could overflow.
std::vector<std::uint64_t> figures_after(std::string_view text, std::string_view label) {
  const auto is_too_large = [](std::uint64_t number) { return number > std::uint64_t{1} << 50; };
  std::vector<std::uint64_t> numbers = numbers_after(text.substr(0, kProcFileStart), label);
  numbers.erase(std::ranges::find_if(numbers, is_too_large), numbers.end());
  return numbers;
}

wire::ReadFile start_of_file(const char* path) {
  return {{path, wire::kRoot}, 0, kProcFileStart};
}

}  // namespace

std::optional<CpuTimes> parse_cpu_times(std::string_view text) {
  // User, nice, system, idle, waiting for I/O, interrupts and soft interrupts.
  const std::vector<std::uint64_t> ticks = figures_after(text, "cpu");
  if (ticks.size() < 7) return std::nullopt;
  return CpuTimes{ticks[0] + ticks[1] + ticks[2] + ticks[5] + ticks[6], ticks[3] + ticks[4]};
}

std::optional<MemoryUse> parse_memory_use(std::string_view text) {
  const std::vector<std::uint64_t> total = figures_after(text, "MemTotal:");
  const std::vector<std::uint64_t> available = figures_after(text, "MemAvailable:");
  const std::vector<std::uint64_t> cache = figures_after(text, "Cached:");
  if (total.empty() || available.empty() || cache.empty() || available[0] > total[0])
    return std::nullopt;
  return MemoryUse{total[0] * kKiB, (total[0] - available[0]) * kKiB, cache[0] * kKiB};
}

void LoadHistory::watch() {
  const std::scoped_lock lock(mutex_);
  // The delay keeps the first reading out of the way of a new sandbox's first command.
  if (!std::exchange(watched_, true)) next_ = 500ms;
}

bool LoadHistory::begin_reading() {
  const std::scoped_lock lock(mutex_);
  if (!watched_ || reading_ || !next_.passed()) return false;
  reading_ = true;
  return true;
}

void LoadHistory::read(vm::Channel& channel, disk::Usage disk) {
  struct Answers {
    std::optional<CpuTimes> times;
    std::optional<MemoryUse> memory;
    std::atomic<int> missing = 2;
  };
  const auto answers = std::make_shared<Answers>();
  const auto arrived = [self = shared_from_this(), answers, disk] {
    if (--answers->missing == 0) self->note(answers->times, answers->memory, disk);
  };
  channel.post(start_of_file("/proc/stat"), [=](const Result<wire::FileData>& file) {
    if (file) answers->times = parse_cpu_times(file->data);
    arrived();
  });
  channel.post(start_of_file("/proc/meminfo"), [=](const Result<wire::FileData>& file) {
    if (file) answers->memory = parse_memory_use(file->data);
    arrived();
  });
}

std::vector<LoadSample> LoadHistory::samples() {
  const std::scoped_lock lock(mutex_);
  return {samples_.begin(), samples_.end()};
}

void LoadHistory::note(std::optional<CpuTimes> times, std::optional<MemoryUse> memory,
                       disk::Usage disk) {
  const std::scoped_lock lock(mutex_);
  const std::optional<CpuTimes> before = std::exchange(last_times_, times);
  reading_ = false;
  // A sample takes two readings, and the first should not be long in coming.
  next_ = times && !before ? Milliseconds(1s) : kInterval;
  if (!times || !before || !memory || times->busy < before->busy || times->idle < before->idle)
    return;
  const auto busy = static_cast<double>(times->busy - before->busy);
  const auto idle = static_cast<double>(times->idle - before->idle);
  samples_.push_back({wall_clock_ms(), 100 * busy / std::max(busy + idle, 1.0), *memory, disk});
  if (samples_.size() > kMostSamples) samples_.pop_front();
}

}  // namespace unclone::service
