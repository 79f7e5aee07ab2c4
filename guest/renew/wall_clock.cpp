#include "renew/wall_clock.h"

#include <ctime>

#include "renew/step.h"

namespace unclone::renew {
namespace {

Result<Action> prepare_wall_clock(const Census& /*census*/) {
  return [](const Renewal& renewal) { return set_wall_clock(*renewal.wall_clock); };
}

}  // namespace

Result<void> set_wall_clock(std::int64_t nanoseconds_since_1970) {
  constexpr std::int64_t kSecond = 1'000'000'000;
  const timespec now{nanoseconds_since_1970 / kSecond, nanoseconds_since_1970 % kSecond};
  if (::clock_settime(CLOCK_REALTIME, &now) != 0) return fail_errno("set the clock");
  return {};
}

const Step kWallClock{"wall_clock", carries<&Renewal::wall_clock>, prepare_wall_clock};

}  // namespace unclone::renew
