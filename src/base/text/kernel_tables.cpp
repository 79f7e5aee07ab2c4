#include "base/text/kernel_tables.h"

#include <algorithm>

#include "base/text/text.h"

namespace unclone {
namespace {

std::string_view take_word(std::string_view& line) {
  constexpr std::string_view kBlanks = " \t";
  line.remove_prefix(std::min(line.find_first_not_of(kBlanks), line.size()));
  const std::string_view word = line.substr(0, line.find_first_of(kBlanks));
  line.remove_prefix(word.size());
  return word;
}

}  // namespace

std::vector<std::uint64_t> numbers_after(std::string_view table, std::string_view label, int base) {
  std::vector<std::uint64_t> numbers;
  for (std::string_view line : split(table, '\n')) {
    if (take_word(line) != label) continue;
    while (const auto number = parse_number<std::uint64_t>(take_word(line), base))
      numbers.push_back(*number);
    break;
  }
  return numbers;
}

std::optional<std::uint64_t> number_after(std::string_view table, std::string_view label,
                                          int base) {
  const std::vector<std::uint64_t> numbers = numbers_after(table, label, base);
  return numbers.empty() ? std::nullopt : std::optional(numbers.front());
}

std::optional<char> process_state(std::string_view stat) {
  // "PID (NAME) STATE ...". The name may hold anything, and only numbers follow the state.
  const std::size_t name_end = stat.rfind(')');
  if (name_end == std::string_view::npos || name_end + 2 >= stat.size()) return std::nullopt;
  return stat[name_end + 2];
}

}  // namespace unclone
