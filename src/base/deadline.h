// The moment at which a wait gives up.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <limits>

namespace unclone {

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::milliseconds;
using namespace std::chrono_literals;  // NOLINT(*-using-namespace)

class Deadline {
 public:
  /// Implicit, so that `10s` reads as "within ten seconds".
  template <class Rep, class Period>
  Deadline(std::chrono::duration<Rep, Period> wait)  // NOLINT(*-explicit-*)
      : end_(Clock::now() + wait) {}

  static Deadline never() { return std::chrono::years(100); }

  Clock::time_point end() const { return end_; }
  bool passed() const { return Clock::now() >= end_; }
  Milliseconds left() const {
    return std::max(std::chrono::ceil<Milliseconds>(end_ - Clock::now()), 0ms);
  }
  int poll_timeout() const {
    return static_cast<int>(
        std::min(left(), Milliseconds(std::numeric_limits<int>::max())).count());
  }

 private:
  Clock::time_point end_;
};

inline Milliseconds time_since(Clock::time_point start) {
  return std::chrono::duration_cast<Milliseconds>(Clock::now() - start);
}

/// Nanoseconds since 1970.
inline std::int64_t wall_clock_now() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

inline std::int64_t wall_clock_ms() {
  return wall_clock_now() / 1'000'000;
}

}  // namespace unclone
