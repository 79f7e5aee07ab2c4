// Threads that draw from getrandom without rest, and remember the latest draws.
#pragma once

#include <array>
#include <atomic>
#include <string>
#include <thread>

#include "base/deadline.h"
#include "base/result.h"
#include "wire/draw_counter.h"

namespace unclone::probes {

class Drawer {
 public:
  /// Each thread draws every kPace and spins in between, so it runs the moment that it may.
  void start(std::string_view tag);
  static constexpr auto kPace = 250us;

  /// Hurries on to `total` draws, and stops. Clones that stop at the same total have taken the
  /// same amount from the kernel, so a generator that they share shows in the probes that follow.
  void stop_at(std::uint64_t total);

  /// Draws from number `first` on, as 16 hex digits each.
  Result<std::string> values(std::uint64_t first, std::uint64_t count) const;
  /// What the monotonic clock read before draw `first`, and its jump after, in steps of 5 s.
  Result<std::string> clock_around(std::uint64_t first) const;

 private:
  struct Draw {
    std::uint64_t value = 0;
    Clock::time_point time;
  };
  /// Draws that are this far from the capture were not in flight at it.
  static constexpr std::uint64_t kAround = 8;
  static constexpr std::uint64_t kKept = std::uint64_t{1} << 17;

  void draw_until_stopped();
  Result<void> check_kept(std::uint64_t first, std::uint64_t count) const;

  wire::DrawCounter counter_;
  std::array<Draw, kKept> draws_{};
  std::atomic<std::uint64_t> total_ = 0;
  /// With one thread on one CPU, the kernel's reseed often gets to run first, and hides the window
  /// that any busier workload has.
  std::array<std::jthread, 3> threads_;
};

}  // namespace unclone::probes
