#include "agent/holders.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <map>

#include "agent/processes/limits.h"
#include "base/io/fd.h"
#include "base/io/file.h"
#include "base/process/memory_map.h"
#include "base/text/text.h"
#include "renew/census.h"

namespace unclone::agent {
namespace {

using Sightings = std::set<std::pair<pid_t, std::uint64_t>>;

constexpr std::size_t kMostHolders = 256;
constexpr std::uint64_t kFrameSize = 4096;
constexpr std::uint64_t kFrameBits = (std::uint64_t{1} << 55) - 1;

/// From one of the kernel's tables that have a word for each page.
std::span<const std::uint64_t> read_words(const Fd& table, std::uint64_t first,
                                          std::span<std::uint64_t> room) {
  const std::span raw(reinterpret_cast<char*>(room.data()), room.size_bytes());
  return room.first(table.read_at(first * sizeof room[0], raw).value_or(0) / sizeof room[0]);
}

class FrameSearch {
 public:
  explicit FrameSearch(std::span<const std::uint64_t> frames) {
    const Result<Fd> counts = Fd::open("/proc/kpagecount", O_RDONLY);
    for (const std::uint64_t frame : frames) {
      std::uint64_t count = kMostHolders;
      if (counts) read_words(*counts, frame, {&count, 1});
      if (count > 0) unfound_[frame] = count;
    }
  }

  bool is_over() const { return unfound_.empty() || found.holders.size() == kMostHolders; }

  void look_again(const renew::UserProcess& process, const Sightings& earlier) {
    for (auto at = earlier.lower_bound({process.pid, 0});
         at != earlier.end() && at->first == process.pid; ++at) {
      best_effort(look_at(process, at->second, at->second + 1));
    }
  }

  Result<void> look_everywhere(const renew::UserProcess& process) {
    // Runtimes reserve far more than they use.
    constexpr std::uint64_t kLargestMapping = std::uint64_t{8} << 30;
    if (is_over()) return {};
    const std::string maps = TRY(read_file(fmt::format("/proc/{}/maps", process.live_thread)));
    for (const Mapping& mapping : parse_memory_map(maps)) {
      if (mapping.end - mapping.start <= kLargestMapping)
        TRY(look_at(process, mapping.start / kFrameSize, mapping.end / kFrameSize));
    }
    return {};
  }

  wire::Holders found;
  Sightings sightings;

 private:
  Result<void> look_at(const renew::UserProcess& process, std::uint64_t first, std::uint64_t end) {
    if (std::exchange(opened_, process.pid) != process.pid) page_map_ = {};
    if (!page_map_)
      page_map_ = TRY(Fd::open(fmt::format("/proc/{}/pagemap", process.live_thread), O_RDONLY));
    for (; first < end && !is_over(); first += entries_.size()) {
      const auto room = std::span(entries_).first(std::min(entries_.size(), end - first));
      for (std::uint64_t page = first; const auto entry : read_words(page_map_, first, room))
        note(process, page++, entry & kFrameBits);
    }
    return {};
  }

  void note(const renew::UserProcess& process, std::uint64_t page, std::uint64_t frame) {
    const auto wanted = unfound_.find(frame);
    if (wanted == unfound_.end() || is_over() || !sightings.emplace(process.pid, page).second)
      return;
    found.holders.push_back({frame, process.pid, process.program.filename()});
    if (--wanted->second == 0) unfound_.erase(wanted);
  }

  /// For each frame, how many of its mappings are still to be found.
  std::map<std::uint64_t, std::uint64_t> unfound_;
  std::vector<std::uint64_t> entries_ = std::vector<std::uint64_t>(8192);
  pid_t opened_ = 0;
  Fd page_map_;
};

/// Only the pages that it has are touched, as a look at a hole would fill it.
Result<std::vector<std::uint64_t>> frames_of_file(const Path& path, const Fd& own_page_map) {
  constexpr std::uint64_t kLargestFile = std::uint64_t{64} << 30;
  const Fd file = TRY(Fd::open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
  const std::uint64_t size = std::min(TRY(file.size()), kLargestFile);
  void* const start = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, file.get(), 0);
  if (start == MAP_FAILED) return fail_errno("map {}", path);
  std::vector<unsigned char> present((size + kFrameSize - 1) / kFrameSize);
  ::mincore(start, size, present.data());
  std::vector<std::uint64_t> frames;
  for (std::size_t page = 0; page < present.size(); ++page) {
    char* const at = static_cast<char*>(start) + (page * kFrameSize);
    if ((present[page] & 1U) == 0 || ::madvise(at, kFrameSize, MADV_POPULATE_READ) != 0) continue;
    std::uint64_t entry = 0;
    read_words(own_page_map, reinterpret_cast<std::uintptr_t>(at) / kFrameSize, {&entry, 1});
    frames.push_back(entry & kFrameBits);
  }
  ::munmap(start, size);
  return frames;
}

/// Those of every tmpfs. It enters no other mount, whose server may be frozen.
Result<std::vector<Path>> list_files_in_memory() {
  const std::string table = TRY(read_file("/proc/self/mounts"));
  std::map<Path, bool> is_in_memory;
  for (const std::string_view line : split(table, '\n')) {
    const std::vector<std::string_view> words = split(line, ' ');
    if (words.size() > 2) is_in_memory[words[1]] = words[2] == "tmpfs";
  }
  std::vector<Path> files;
  for (const auto& [mount, wanted] : is_in_memory) {
    if (!wanted) continue;
    std::error_code error;
    for (std::filesystem::recursive_directory_iterator entry(mount, error), end; entry != end;
         entry.increment(error)) {
      if (is_in_memory.contains(entry->path())) {
        entry.disable_recursion_pending();
      } else if (!entry->is_symlink(error) && entry->is_regular_file(error)) {
        files.push_back(entry->path());
      }
    }
  }
  return files;
}

Result<void> add_files(const std::set<std::uint64_t>& wanted, std::vector<wire::Holder>& holders) {
  const Fd page_map = TRY(Fd::open("/proc/self/pagemap", O_RDONLY));
  for (const Path& path : TRY(list_files_in_memory())) {
    for (const auto frame : frames_of_file(path, page_map).value_or(std::vector<std::uint64_t>())) {
      if (wanted.contains(frame) && holders.size() < 2 * kMostHolders)
        holders.push_back({.frame = frame, .file = path.string().substr(0, 1000)});
    }
  }
  return {};
}

}  // namespace

Result<wire::Holders> HolderSearch::answer(const wire::FindHolders& request,
                                           const std::set<pid_t>& restartable) {
  FrameSearch search(request.frames);
  if (search.is_over() && !request.in_detail) return wire::Holders();
  renew::Census census = TRY(renew::take_census());
  census.push_back({::getpid(), ::getpid(), "unclone-agent"});
  for (const renew::UserProcess& process : census) search.look_again(process, sightings_);
  if (!search.is_over()) {
    share_processor([&] {
      for (const renew::UserProcess& process : census) best_effort(search.look_everywhere(process));
    });
  }
  if (sightings_.size() > 16 * kMostHolders) sightings_.clear();
  sightings_.merge(search.sightings);
  for (wire::Holder& holder : search.found.holders)
    holder.restarts = restartable.contains(holder.pid);
  if (request.in_detail)
    TRY(add_files({request.frames.begin(), request.frames.end()}, search.found.holders));
  return std::move(search.found);
}

}  // namespace unclone::agent
