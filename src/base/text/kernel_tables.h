// The tables that the kernel shows as text, such as /proc/meminfo. A process or a guest may have
// chosen any of that text.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace unclone {

/// Of the first line whose first word is `label`, the words up to one that is no number.
std::vector<std::uint64_t> numbers_after(std::string_view table, std::string_view label,
                                         int base = 10);
/// The first of those.
std::optional<std::uint64_t> number_after(std::string_view table, std::string_view label,
                                          int base = 10);

/// The letter in /proc/PID/stat, such as 'T' for a process that is stopped.
std::optional<char> process_state(std::string_view stat);

}  // namespace unclone
