#include "base/process/memory_map.h"

#include <algorithm>
#include <optional>

#include "base/text/text.h"

namespace unclone {
namespace {

std::string_view take_until(std::string_view& text, char stop) {
  const std::string_view taken = text.substr(0, text.find(stop));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

/// "start-end permissions offset device inode    name"
std::optional<Mapping> parse_heading(std::string_view line) {
  const auto start = parse_number<std::uint64_t>(take_until(line, '-'), 16);
  const auto end = parse_number<std::uint64_t>(take_until(line, ' '), 16);
  const std::string_view permissions = take_until(line, ' ');
  if (!start || !end || *start >= *end || permissions.size() != 4) return std::nullopt;
  take_until(line, ' ');
  const std::string_view device = take_until(line, ' ');
  const std::string_view inode = take_until(line, ' ');
  return Mapping{.start = *start,
                 .end = *end,
                 .is_own = permissions[1] == 'w' && permissions[3] == 'p',
                 .name = std::string(trim(line)),
                 .is_anonymous = device == "00:00" && inode == "0"};
}

}  // namespace

std::vector<Mapping> parse_memory_map(std::string_view smaps) {
  std::vector<Mapping> map;
  while (!smaps.empty()) {
    const std::string_view line = take_until(smaps, '\n');
    // The lines under a heading start with a capital.
    if (line.empty() || (line.front() >= 'A' && line.front() <= 'Z')) {
      if (line.starts_with("VmFlags:") && !map.empty()) {
        map.back().wipe_on_fork = line.find(" wf") != std::string_view::npos;
      }
    } else if (std::optional<Mapping> mapping = parse_heading(line)) {
      if (map.empty() || map.back().end <= mapping->start) map.push_back(*std::move(mapping));
    }
  }
  return map;
}

bool is_own_memory(std::span<const Mapping> map, std::uint64_t address, std::uint64_t size) {
  const std::uint64_t end = address + size;
  if (end < address) return false;
  auto mapping = std::ranges::upper_bound(map, address, {}, &Mapping::end);
  for (; address < end; address = (mapping++)->end) {
    if (mapping == map.end() || mapping->start > address || !mapping->is_own) return false;
  }
  return true;
}

}  // namespace unclone
