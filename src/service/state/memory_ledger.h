// Whether the host has the memory for another sandbox.
//
// A clone shares most of its memory, so its nominal size says little. Each is counted at what it
// was measured to hold alone, plus room to grow, and shared images are counted once. The sampler
// only stores numbers into atomics: no decision ever waits for a measurement.
#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>

#include "base/result.h"

namespace unclone::service {

/// One VM's share. It counts for as long as somebody holds it.
struct Charge {
  explicit Charge(std::uint64_t size) : nominal(size) {}

  const std::uint64_t nominal;
  /// 0 until the first sample, and until then the nominal size counts.
  std::atomic<std::uint64_t> measured = 0;
};

class MemoryLedger {
 public:
  MemoryLedger(std::uint64_t limit, std::uint64_t margin) : limit_(limit), margin_(margin) {}

  struct Totals {
    /// What is in use, as far as it has been measured.
    std::uint64_t measured = 0;
    /// What admission counts.
    std::uint64_t committed = 0;
  };

  Result<std::shared_ptr<Charge>> admit(std::uint64_t nominal);
  /// For a VM that already runs.
  std::shared_ptr<Charge> charge(std::uint64_t nominal);
  /// Refuses if `wanted` more would not fit even after `freed` had gone.
  Result<void> check_room(std::uint64_t wanted, std::uint64_t freed = 0);
  /// What a VM of that measured size counts as.
  std::uint64_t with_margin(std::uint64_t measured) const {
    return measured + std::max(margin_, measured / 4);
  }

  void set_shared(std::uint64_t bytes) { shared_ = bytes; }
  Totals totals();

 private:
  Totals sum();
  Result<void> check_fits(std::uint64_t wanted, std::uint64_t freed = 0);
  std::shared_ptr<Charge> add(std::uint64_t nominal);

  const std::uint64_t limit_;
  const std::uint64_t margin_;
  std::atomic<std::uint64_t> shared_ = 0;
  std::mutex mutex_;
  std::list<std::weak_ptr<Charge>> charges_;
};

}  // namespace unclone::service
