// Sizes, durations and other values as people write them.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace unclone {

inline constexpr std::uint64_t kKiB = 1024;
inline constexpr std::uint64_t kMiB = 1024 * kKiB;
inline constexpr std::uint64_t kGiB = 1024 * kMiB;
inline constexpr std::uint64_t kPageSize = 4 * kKiB;

/// Reads "512MiB", "1.5 GiB" or "2g". Every unit is a power of 1024, and one is required.
Result<std::uint64_t> parse_size(std::string_view text);
/// Reads "250ms", "1h30m", "7 days" or "1 hour and 30 minutes". A bare number is seconds.
Result<std::chrono::milliseconds> parse_duration(std::string_view text);
/// Reads "true" or "false".
Result<bool> parse_truth(std::string_view text);
/// Reads RFC 3339, with "T" or a space after the date, as milliseconds since 1970.
Result<std::int64_t> parse_time(std::string text);
Result<std::uint32_t> parse_count(std::string_view text, std::uint32_t least, std::uint32_t most);

std::string format_size(std::uint64_t bytes);
/// Milliseconds since 1970, as RFC 3339 in UTC.
std::string format_time(std::int64_t milliseconds);
std::string format_duration(std::chrono::milliseconds duration);
/// In at most two units, rounded down, such as "45s", "1h29m" or "6d23h".
std::string format_span(std::chrono::milliseconds span);

}  // namespace unclone
