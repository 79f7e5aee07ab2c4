#include "base/text/units.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ctime>
#include <optional>
#include <span>
#include <utility>

#include "base/text/text.h"

namespace unclone {
namespace {

struct Unit {
  std::string_view spellings;
  std::uint64_t factor;
};

constexpr std::array kSizeUnits = {Unit{"b", 1}, Unit{"k kb ki kib", kKiB},
                                   Unit{"m mb mi mib", kMiB}, Unit{"g gb gi gib", kGiB},
                                   Unit{"t tb ti tib", 1024 * kGiB}};
constexpr std::uint64_t kDayInMs = 86'400'000;
constexpr std::array kTimeUnits = {Unit{"ms msec msecs millisecond milliseconds", 1},
                                   Unit{"s sec secs second seconds", 1000},
                                   Unit{"m min mins minute minutes", 60'000},
                                   Unit{"h hr hrs hour hours", 3'600'000},
                                   Unit{"d day days", kDayInMs},
                                   Unit{"w wk wks week weeks", 7 * kDayInMs},
                                   Unit{"y yr yrs year years", 365 * kDayInMs}};

struct Quantity {
  std::uint64_t value;
  std::uint64_t unit;
};

/// Takes a number and its unit from the start of `text`, which is in lower case.
std::optional<Quantity> take_quantity(std::string_view& text, std::span<const Unit> units) {
  constexpr double kLargest = 1e15;
  double number = 0;
  const char* const end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, number, std::chars_format::fixed);
  if (error != std::errc{} || !std::isfinite(number) || std::signbit(number)) return std::nullopt;
  text = trim({rest, end});
  const std::string_view name =
      text.substr(0, text.find_first_not_of("abcdefghijklmnopqrstuvwxyz"));
  text = trim(text.substr(name.size()));
  for (const Unit& unit : units) {
    if (std::ranges::count(split(unit.spellings, ' '), name) == 0) continue;
    const double value = number * static_cast<double>(unit.factor);
    if (value > kLargest) return std::nullopt;
    return Quantity{static_cast<std::uint64_t>(std::llround(value)), unit.factor};
  }
  return std::nullopt;
}

/// Each unit is smaller than the one before, so that a slip such as "1m30m" is not added up.
std::optional<std::uint64_t> sum_of_times(std::string_view text) {
  std::uint64_t sum = 0;
  for (std::uint64_t last_unit = UINT64_MAX;;) {
    const std::optional<Quantity> part = take_quantity(text, kTimeUnits);
    if (!part || part->unit >= std::exchange(last_unit, part->unit)) return std::nullopt;
    sum += part->value;
    if (text.empty()) return sum;
    for (const std::string_view joint : {",", "and"}) {
      if (text.starts_with(joint)) text = trim(text.substr(joint.size()));
    }
  }
}

}  // namespace

Result<std::uint64_t> parse_size(std::string_view text) {
  const std::string lower = to_lower(trim(text));
  std::string_view rest = lower;
  if (const auto size = take_quantity(rest, kSizeUnits); size && rest.empty()) return size->value;
  return fail(Fault::invalid, "'{}' is not a size; write it like 512MiB or 2GiB", printable(text));
}

Result<std::chrono::milliseconds> parse_duration(std::string_view text) {
  std::string lower = to_lower(trim(text));
  if (lower.find_first_not_of("0123456789.") == std::string::npos) lower += 's';
  const std::optional<std::uint64_t> count = sum_of_times(lower);
  if (count && *count <= 3650 * kDayInMs) return std::chrono::milliseconds(*count);
  return fail(Fault::invalid,
              "'{}' is not a duration of up to 3650d; write it like 30s, 1h30m or '7 days'",
              printable(text));
}

Result<bool> parse_truth(std::string_view text) {
  const std::string word = to_lower(trim(text));
  if (word == "true" || word == "false") return word == "true";
  return fail(Fault::invalid, "give true or false");
}

Result<std::uint32_t> parse_count(std::string_view text, std::uint32_t least, std::uint32_t most) {
  const std::optional<std::uint32_t> number = parse_number<std::uint32_t>(trim(text));
  if (number && *number >= least && *number <= most) return *number;
  return fail(Fault::invalid, "give a whole number from {} to {}", least, most);
}

Result<std::int64_t> parse_time(std::string text) {
  constexpr std::size_t kDate = 10;
  if (text.size() > kDate && text[kDate] == ' ') text[kDate] = 'T';
  std::tm parts{};
  const char* rest = ::strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  std::string fraction;
  if (rest != nullptr && *rest == '.') {
    const std::string_view after = std::string_view(rest).substr(1);
    fraction = after.substr(0, after.find_first_not_of("0123456789"));
    rest = std::next(rest, std::ssize(fraction) + 1);
  }
  if (rest != nullptr) rest = ::strptime(rest, "%z", &parts);
  if (rest == nullptr || *rest != '\0')
    return fail(Fault::invalid, "give a time such as 2030-01-31T12:00:00Z");
  fraction.resize(3, '0');
  const std::int64_t offset = parts.tm_gmtoff;  // timegm clears it.
  return ((::timegm(&parts) - offset) * 1000) + parse_number<std::int64_t>(fraction).value_or(0);
}

std::string format_size(std::uint64_t bytes) {
  const auto in = [bytes](std::uint64_t unit) {
    return std::round(10 * static_cast<double>(bytes) / static_cast<double>(unit)) / 10;
  };
  if (bytes >= kGiB) return fmt::format("{:g}GiB", in(kGiB));
  if (bytes >= kMiB) return fmt::format("{:g}MiB", in(kMiB));
  if (bytes >= kKiB) return fmt::format("{:g}KiB", in(kKiB));
  return fmt::format("{}B", bytes);
}

std::string format_time(std::int64_t milliseconds) {
  const std::time_t seconds = milliseconds / 1000;
  std::tm parts{};
  if (::gmtime_r(&seconds, &parts) == nullptr) return std::to_string(milliseconds);
  std::array<char, 32> text{};
  const std::size_t size = std::strftime(text.data(), text.size(), "%FT%T", &parts);
  return fmt::format("{}.{:03}Z", std::string_view(text.data(), size), milliseconds % 1000);
}

std::string format_duration(std::chrono::milliseconds duration) {
  if (duration < std::chrono::seconds(1)) return fmt::format("{}ms", duration.count());
  return fmt::format("{:g}s", std::round(static_cast<double>(duration.count()) / 100) / 10);
}

std::string format_span(std::chrono::milliseconds span) {
  const std::int64_t seconds = std::max<std::int64_t>(span.count() / 1000, 0);
  const auto in = [](std::int64_t count, std::int64_t per_large, char large, char small) {
    if (count % per_large == 0) return fmt::format("{}{}", count / per_large, large);
    return fmt::format("{}{}{}{}", count / per_large, large, count % per_large, small);
  };
  if (seconds >= 86'400) return in(seconds / 3600, 24, 'd', 'h');
  if (seconds >= 3600) return in(seconds / 60, 60, 'h', 'm');
  if (seconds >= 60) return in(seconds, 60, 'm', 's');
  return fmt::format("{}s", seconds);
}

}  // namespace unclone
