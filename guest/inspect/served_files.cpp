#include "inspect/served_files.h"

#include <fcntl.h>

#include <algorithm>
#include <memory>

#include "base/io/fd.h"
#include "base/io/file.h"
#include "base/text/text.h"

namespace unclone::inspect {
namespace {

bool has_pages(const Fd& page_map, std::uint64_t start, std::uint64_t end) {
  constexpr std::uint64_t kPage = 4096;
  constexpr std::uint64_t kPresentOrInSwap = std::uint64_t{3} << 62;
  const std::uint64_t first = start / kPage;
  std::string entries((((end - 1) / kPage) + 1 - first) * 8, '\0');
  if (page_map.read_at(first * 8, entries).value_or(0) != entries.size()) return false;
  for (std::size_t at = 0; at < entries.size(); at += 8) {
    if ((value_in<std::uint64_t>(entries, at) & kPresentOrInSwap) == 0) return false;
  }
  return true;
}

}  // namespace

/// Such a file system lists a backing device of its own, though it has no disk.
/// That is so in whatever namespace it was mounted, and asks its server nothing.
Devices served_devices() {
  constexpr std::string_view kWithDisk = "-fuseblk";
  Devices devices;
  for (const std::string& name :
       list_folder("/sys/class/bdi").value_or(std::vector<std::string>())) {
    if (!name.starts_with("0:") && !name.ends_with(kWithDisk)) continue;
    const auto numbers = split(std::string_view(name).substr(0, name.find('-')), ':');
    devices.insert(fmt::format("{:02x}:{:02x}", parse_number<unsigned>(numbers.front()).value_or(0),
                               parse_number<unsigned>(numbers.back()).value_or(0)));
  }
  return devices;
}

bool serves_files(pid_t pid) {
  const Path folder = fmt::format("/proc/{}/fd", pid);
  return std::ranges::any_of(
      list_folder(folder).value_or(std::vector<std::string>()), [&](const std::string& name) {
        std::error_code closed;
        return std::filesystem::read_symlink(folder / name, closed).native().ends_with("/dev/fuse");
      });
}

std::vector<Mapping> find_served_mappings(std::string_view maps, const Devices& served) {
  if (served.empty()) return {};
  std::string headings;
  for (const std::string_view line : split(maps, '\n')) {
    if (line.empty() || (line.front() >= 'A' && line.front() <= 'Z')) continue;
    // "start-end permissions offset device inode    name"
    const std::vector<std::string_view> words = split(line, ' ');
    if (words.size() > 3 && served.contains(words[3])) headings.append(line).push_back('\n');
  }
  return parse_memory_map(headings);
}

MemoryReader without_waiting_for(std::vector<Mapping> served, pid_t pid, MemoryReader read) {
  if (served.empty()) return read;
  // A reader is copied for each busy thread.
  const auto map = std::make_shared<const std::vector<Mapping>>(std::move(served));
  return [map, pid, read = std::move(read)](std::uint64_t address,
                                            std::uint64_t size) -> std::optional<std::string> {
    const std::uint64_t end = address + size;
    for (auto part = std::ranges::upper_bound(*map, address, {}, &Mapping::end);
         address < end && part != map->end() && part->start < end; ++part) {
      const Result<Fd> page_map = Fd::open(fmt::format("/proc/{}/pagemap", pid), O_RDONLY);
      if (!page_map ||
          !has_pages(*page_map, std::max(address, part->start), std::min(end, part->end))) {
        return std::nullopt;
      }
    }
    return read(address, size);
  };
}

}  // namespace unclone::inspect
