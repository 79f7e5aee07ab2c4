// /dev/vmclock0: VMClock's page, whose generation counter tells libraries of a restore.
//
// Where the VMM has the counter and the kernel has the driver, it is their device. Elsewhere it is
// a file with the same content, which programs read and map alike. See Linux's vmclock-abi.h.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "renew/open_file.h"
#include "renew/step.h"

namespace unclone::renew {
namespace {

constexpr const char* kVmClockPath = "/dev/vmclock0";
constexpr std::uint32_t kVmClockSize = 4096;
constexpr std::uint64_t kHasGenerationCounter = 1 << 8;

/// As Firecracker's, it tells no time.
struct VmClockPage {
  std::array<char, 4> magic = {'V', 'C', 'L', 'K'};
  std::uint32_t size = kVmClockSize;
  std::uint16_t version = 1;
  /// No hardware counter is related to the time.
  std::uint8_t counter_id = 0xff;
  std::uint8_t time_type = 0;
  /// Even, and different after each change, so that a reader who was frozen midway starts again.
  std::uint32_t sequence = 0;
  std::uint64_t disruption_marker = 0;
  std::uint64_t flags = kHasGenerationCounter;
  std::array<char, 72> time{};
  std::uint64_t generation = 0;
};
static_assert(offsetof(VmClockPage, generation) == 104);

bool device_counts_generations() {
  VmClockPage page{.flags = 0};
  const Result<Fd> device = Fd::open(kVmClockPath, O_RDONLY | O_NONBLOCK);
  return device && device->read_at(0, {reinterpret_cast<char*>(&page), sizeof page}) &&
         (page.flags & kHasGenerationCounter) != 0;
}

Result<Action> prepare_vmclock(const Census& /*census*/) {
  if (struct stat status{}; ::lstat(kVmClockPath, &status) == 0 && !S_ISREG(status.st_mode)) {
    if (S_ISCHR(status.st_mode) && device_counts_generations()) {
      if (::chmod(kVmClockPath, 0444) != 0) return fail_errno("set the mode of {}", kVmClockPath);
      // The VMM has changed the counter before the guest runs.
      return [](const Renewal& /*renewal*/) { return Result<void>(); };
    }
    ::unlink(kVmClockPath);
  }
  const OpenFile file = TRY(OpenFile::open(kVmClockPath, 0444));
  TRY(file.fd().resize(kVmClockSize));
  return [file](const Renewal& renewal) {
    // The host repeats a count if its daemon died before it had recorded the last one.
    static std::uint64_t counter = 0;
    counter = std::max(counter + 1, renewal.generation->counter);
    const VmClockPage page{.sequence = static_cast<std::uint32_t>(2 * counter),
                           .disruption_marker = counter,
                           .generation = counter};
    return file.fd().write_at(0, {reinterpret_cast<const char*>(&page), sizeof page});
  };
}

}  // namespace

const Step kVmClock{"vmclock", carries<&Renewal::generation>, prepare_vmclock};

}  // namespace unclone::renew
