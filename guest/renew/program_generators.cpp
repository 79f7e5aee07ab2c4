// The generators inside programs: each range that was registered or found is overwritten while
// all its threads are frozen. That leaves no window, and costs a draw nothing.
#include <sys/uio.h>

#include <climits>

#include "base/random.h"
#include "renew/step.h"

namespace unclone::renew {
namespace {

using inspect::Range;

/// Ranges of one process that one system call writes.
class Batch {
 public:
  explicit Batch(pid_t pid) : pid_(pid) {}

  Result<void> add(const Range& range) {
    constexpr std::size_t kLargest = std::size_t{256} << 10;
    if (2 * (ranges_.size() + 1) > IOV_MAX || size_ > kLargest) TRY(write());
    ranges_.push_back(range);
    size_ += range.size;
    return {};
  }

  Result<void> write() {
    std::string bytes(std::exchange(size_, 0), '\0');
    std::vector<iovec> ours;
    std::vector<iovec> theirs;
    std::size_t total = 0;
    std::span<char> rest = bytes;
    for (const Range& range : std::exchange(ranges_, {})) {
      if (range.refill) fill_random(rest.first(range.size));
      if (range.shape) range.shape(rest.first(range.size));
      for (const std::uint64_t address : {range.address, range.witness}) {
        if (address == 0) continue;
        ours.push_back({rest.data(), range.size});
        theirs.push_back({reinterpret_cast<void*>(address), range.size});  // NOLINT(*-int-to-ptr)
        total += range.size;
      }
      rest = rest.subspan(range.size);
    }
    if (total == 0) return {};
    // Unlike /proc/PID/mem, this honours the protection of the pages.
    const ssize_t written =
        ::process_vm_writev(pid_, ours.data(), ours.size(), theirs.data(), theirs.size(), 0);
    if (written >= 0) errno = EFAULT;
    wipe(bytes);
    // A frozen process can still be killed.
    if (std::cmp_equal(written, total) || errno == ESRCH) return {};
    return fail_errno("write to process {}", pid_);
  }

 private:
  pid_t pid_;
  std::vector<Range> ranges_;
  std::size_t size_ = 0;
};

Result<Action> prepare_program_generators(const Census& census) {
  std::vector<std::pair<pid_t, std::vector<Range>>> processes;
  for (const UserProcess& process : census) {
    if (process.ranges.empty()) continue;
    processes.emplace_back(process.live_thread, process.ranges);
  }
  return [processes = std::move(processes)](const Renewal& renewal) -> Result<void> {
    for (const auto& [pid, ranges] : processes) {
      Batch batch(pid);
      for (const Range& range : ranges) {
        if (!range.fresh_only || renewal.programs->statistical) TRY(batch.add(range));
      }
      TRY(batch.write());
    }
    return {};
  };
}

}  // namespace

const Step kProgramGenerators{"program_generators", carries<&Renewal::programs>,
                              prepare_program_generators};

}  // namespace unclone::renew
