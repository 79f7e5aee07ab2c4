#include "preload/seeds.h"

#include <sys/auxv.h>
#include <sys/time.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <ctime>
#include <initializer_list>

#include "hook.h"
#include "preload/draws.h"
#include "preload/gcrypt.h"
#include "preload/module.h"

namespace unclone::runtimes {
namespace seeds {
namespace {

struct Reading {
  const void* caller;
  std::uint64_t seconds;
  /// Microseconds from gettimeofday, and nanoseconds from clock_gettime.
  std::uint64_t fraction;

  void set(const void* code, std::uint64_t whole, std::uint64_t part) {
    // One wide load of what was just stored in two halves would stall the processor.
    asm("" : "+r"(whole));
    *this = {code, whole, part};
  }
};

struct Drawn {
  const void* caller;
  std::uint32_t size;
  std::uint32_t value;
};

/// What one thread has last learnt from each source.
struct Learnt {
  Reading time_of_day;
  Reading clock;
  const void* pid_caller;
  std::uint32_t pid;
  std::array<Drawn, 2> drawn;
};

int kernels_clock_gettime(clockid_t clock, timespec* now) {
  return static_cast<int>(
      with_errno(ask_kernel(SYS_clock_gettime, clock, reinterpret_cast<long>(now), 0)));
}

int kernels_gettimeofday(timeval* now, void* zone) {
  return static_cast<int>(with_errno(
      ask_kernel(SYS_gettimeofday, reinterpret_cast<long>(now), reinterpret_cast<long>(zone), 0)));
}

// NOLINTBEGIN(*-non-const-global-variables)
thread_local Learnt learnt;
bool all_are_the_systems = false;
// An allocator that is setting itself up reads the clock, and must not meet dlsym.
auto* next_clock_gettime = kernels_clock_gettime;
auto* next_gettimeofday = kernels_gettimeofday;
// NOLINTEND(*-non-const-global-variables)

__attribute__((constructor)) void find_clocks() {
  find_next(next_clock_gettime, "clock_gettime");
  find_next(next_gettimeofday, "gettimeofday");
}

/// PIDs and microseconds are below this, and so are the constants that people choose.
constexpr std::uint32_t kSmall = 1 << 22;

std::uintptr_t distance(const void* from, const void* to) {
  return reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from);
}

/// Whether the seed is `value`, alone or mixed with the PID, or up to `slack` more than that.
bool is_made_of(std::uint32_t seed, std::uint64_t whole_value, std::uint32_t slack = 0) {
  const auto value = static_cast<std::uint32_t>(whole_value);
  const std::uint32_t pid = learnt.pid;
  const std::uint32_t high = pid << 16;
  return std::ranges::any_of(
      std::array{value, value ^ pid, value + pid, value - pid, value * std::max(pid, 1U),
                 value ^ high, value + high, value ^ (pid + high)},
      [&](std::uint32_t mixed) { return seed - mixed <= slack || seed == (mixed & INT32_MAX); });
}

bool is_from_the_time(std::uint32_t seed) {
  constexpr std::time_t kLongestDelay = 4;
  // Workers add their number to the time.
  constexpr std::uint32_t kMostWorkers = 255;
  // Not `time`, which a program may have made a clock of its own, or a variable.
  timespec now{};
  next_clock_gettime(CLOCK_REALTIME_COARSE, &now);
  // The other clocks are up to a tick ahead of that one.
  for (std::time_t then = now.tv_sec - kLongestDelay; then <= now.tv_sec + 1; ++then) {
    if (is_made_of(seed, then, seed < kSmall ? 0 : kMostWorkers)) return true;
  }
  return false;
}

bool is_from(const Reading& reading, std::uint64_t per_second, std::uint32_t seed,
             const void* caller) {
  constexpr std::uintptr_t kFewStatements = 128;
  if (reading.fraction == 0) return false;
  if (seed < kSmall && distance(reading.caller, caller) > kFewStatements) return false;
  const std::uint64_t seconds = reading.seconds;
  for (std::uint64_t unit = per_second; unit >= 1000; unit /= 1000) {
    // A constant would too often equal a count of milliseconds.
    if (unit == 1000 && seed < kSmall) break;
    const std::uint64_t part = reading.fraction / (per_second / unit);
    for (const std::uint64_t value :
         {part, seconds ^ part, seconds + part, seconds * part, (seconds * unit) + part}) {
      if (is_made_of(seed, value)) return true;
    }
  }
  return false;
}

/// There must be no room for another call between the two.
bool is_the_pid(std::uint32_t seed, const void* caller) {
  constexpr std::uintptr_t kOneStatement = 16;
  return seed == learnt.pid && distance(learnt.pid_caller, caller) <= kOneStatement;
}

/// Whether the instructions that lead up to the call have the seed as a constant.
bool is_in_the_code(std::uint32_t seed, const void* caller) {
  const std::size_t size =
      std::min<std::size_t>(16, reinterpret_cast<std::uintptr_t>(caller) % 4096);
  return ::memmem(static_cast<const char*>(caller) - size, size, &seed, sizeof seed) != nullptr;
}

/// Whether an argument or a variable has the seed, as after `--seed $(date +%s)`. The kernel puts
/// them all between these two addresses.
bool was_given(std::uint32_t seed) {
  const std::uintptr_t first = ::getauxval(AT_RANDOM);
  const std::uintptr_t last = ::getauxval(AT_EXECFN);
  if (first == 0 || last <= first) return false;
  std::array<char, 12> digits{};
  const std::size_t length = ::snprintf(digits.data(), digits.size(), "%u", seed);
  const auto* const end = reinterpret_cast<const char*>(last);  // NOLINT(*-int-to-ptr)
  for (const char* at = end - (last - first); at < end; ++at) {
    // With the zero that ends the word.
    at = static_cast<const char*>(::memmem(at, end - at, digits.data(), length + 1));
    if (at == nullptr) break;
    if (at[-1] < '0' || at[-1] > '9') return true;
  }
  return false;
}

bool take_drawn(std::uint32_t seed) {
  for (Drawn& drawn : learnt.drawn) {
    if (drawn.size == 0 || !is_made_of(seed, drawn.value)) continue;
    if (drawn.caller != nullptr) account_for(Draw{drawn.caller, nullptr, drawn.size});
    drawn.caller = nullptr;
    return true;
  }
  return false;
}

}  // namespace
}  // namespace seeds

using seeds::learnt;

void on_seed_draw(const Draw& draw) {
  // What lies between a number and a stream's buffer is a key, of which no part is kept.
  if (draw.size < 4 || (draw.size > 8 && draw.size < 4096)) return;
  seeds::Drawn drawn{draw.caller, static_cast<std::uint32_t>(draw.size), 0};
  ::memcpy(&drawn.value, draw.bytes, sizeof drawn.value);
  learnt.drawn = {drawn, learnt.drawn[0]};
}

bool is_systems_seed(std::uint32_t seed, const void* caller) {
  using namespace seeds;  // NOLINT(*-using-namespace)
  if (take_drawn(seed) || all_are_the_systems) return true;
  const bool fits = is_from_the_time(seed) || is_the_pid(seed, caller) ||
                    is_from(learnt.time_of_day, 1'000'000, seed, caller) ||
                    is_from(learnt.clock, 1'000'000'000, seed, caller);
  return fits && seed > 1 && !is_in_the_code(seed, caller) && !was_given(seed);
}

void take_all_seeds_for_the_systems() {
  seeds::all_are_the_systems = true;
}

UNCLONE_REPLACE(int, clock_gettime, clockid_t clock, timespec* now) {
  const int result = seeds::next_clock_gettime(clock, now);
  if (result == 0) learnt.clock.set(__builtin_return_address(0), now->tv_sec, now->tv_nsec);
  return result;
}

UNCLONE_REPLACE(int, gettimeofday, timeval* now, void* zone) {
  const int result = seeds::next_gettimeofday(now, zone);
  if (result == 0 && now != nullptr)
    learnt.time_of_day.set(__builtin_return_address(0), now->tv_sec, now->tv_usec);
  return result;
}

UNCLONE_REPLACE(pid_t, getpid) {
  const PidCall call{__builtin_return_address(0), __builtin_frame_address(0)};
  const auto pid = static_cast<std::uint32_t>(ask_kernel(SYS_getpid, 0, 0, 0));
  learnt.pid_caller = call.caller;
  learnt.pid = pid;
  return static_cast<pid_t>(pid ^ pid_salt_for(call));
}

}  // namespace unclone::runtimes
