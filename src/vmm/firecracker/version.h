// Firecracker's releases, and what each has.
#pragma once

#include <compare>
#include <optional>
#include <string_view>

namespace unclone::vmm::firecracker {

/// Stored: fields may only be appended.
struct Version {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned patch = 0;

  // NOLINTNEXTLINE(*-use-nullptr): the compiler's own comparison with 0
  auto operator<=>(const Version&) const = default;
};

/// The first release with each of the things that we use.
inline constexpr Version kOldest{1, 7};
inline constexpr Version kWithVmgenid{1, 8};
/// It also made the hole below 4 GiB larger.
inline constexpr Version kWithPci{1, 13};
inline constexpr Version kWithFreePageReporting{1, 14};
/// Before, kvm-clock jumped at a restore whether that was wanted or not.
inline constexpr Version kWithClockChoice{1, 16};
/// Before, a connection made just after a capture could be left without an answer.
inline constexpr Version kWithOrderedReset{1, 16};

/// From the line of `output` that is `start` and then such as "1.16.1" or "1.17.0-dev".
std::optional<Version> find_version(std::string_view output, std::string_view start);

}  // namespace unclone::vmm::firecracker
