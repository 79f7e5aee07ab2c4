#include "base/text/units.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ctime>
#include <optional>
#include <span>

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
constexpr std::array kTimeUnits = {Unit{"ms", 1}, Unit{"s sec", 1000}, Unit{"m min", 60'000},
                                   Unit{"h", 3'600'000}, Unit{"d", 86'400'000}};

std::optional<std::uint64_t> parse_quantity(std::string_view text, std::span<const Unit> units,
                                            std::string_view default_unit) {
  constexpr double kLargest = 1e15;
  text = trim(text);
  double number = 0;
  const char* const end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, number, std::chars_format::fixed);
  if (error != std::errc{} || !std::isfinite(number) || number < 0) return std::nullopt;
  const std::string name = to_lower(rest == end ? default_unit : trim({rest, end}));
  for (const Unit& unit : units) {
    if (std::ranges::count(split(unit.spellings, ' '), name) == 0) continue;
    const double value = number * static_cast<double>(unit.factor);
    if (value > kLargest) return std::nullopt;
    return std::llround(value);
  }
  return std::nullopt;
}

}  // namespace

Result<std::uint64_t> parse_size(std::string_view text) {
  if (const auto bytes = parse_quantity(text, kSizeUnits, "")) return *bytes;
  return fail(Fault::invalid, "'{}' is not a size; write it like 512MiB or 2GiB", printable(text));
}

Result<std::chrono::milliseconds> parse_duration(std::string_view text) {
  constexpr std::uint64_t kTenYears = std::uint64_t{3650} * 86'400'000;
  const auto count = parse_quantity(text, kTimeUnits, "s");
  if (count && *count <= kTenYears) return std::chrono::milliseconds(*count);
  return fail(Fault::invalid, "'{}' is not a duration of up to 3650d; write it like 30s, 5m or 2h",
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

}  // namespace unclone
