#include "agent/holders.h"

#include <fcntl.h>
#include <unistd.h>

#include <map>

#include "agent/processes/limits.h"
#include "base/io/fd.h"
#include "base/io/file.h"
#include "base/process/memory_map.h"
#include "renew/census.h"

namespace unclone::agent {
namespace {

using Sightings = std::set<std::pair<pid_t, std::uint64_t>>;

constexpr std::size_t kMostHolders = 256;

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
    constexpr std::uint64_t kPage = 4096;
    // Runtimes reserve far more than they use.
    constexpr std::uint64_t kLargestMapping = std::uint64_t{8} << 30;
    if (is_over()) return {};
    const std::string maps = TRY(read_file(fmt::format("/proc/{}/maps", process.live_thread)));
    for (const Mapping& mapping : parse_memory_map(maps)) {
      if (mapping.end - mapping.start <= kLargestMapping)
        TRY(look_at(process, mapping.start / kPage, mapping.end / kPage));
    }
    return {};
  }

  wire::Holders found;
  Sightings sightings;

 private:
  Result<void> look_at(const renew::UserProcess& process, std::uint64_t first, std::uint64_t end) {
    constexpr std::uint64_t kFrameBits = (std::uint64_t{1} << 55) - 1;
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

}  // namespace

Result<wire::Holders> HolderSearch::answer(const wire::FindHolders& request) {
  FrameSearch search(request.frames);
  if (search.is_over()) return wire::Holders();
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
  return std::move(search.found);
}

}  // namespace unclone::agent
