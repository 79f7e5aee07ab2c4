#include "sandbox/memory_holders.h"

#include <map>

namespace unclone::sandbox {

bool is_agent(const wire::Holder& holder) {
  return holder.program == "unclone-agent";
}

std::string name_of_process(const wire::Holder& holder) {
  if (is_agent(holder)) return "the agent, which keeps commands' arguments, variables and output";
  return fmt::format("{} (PID {})", printable(holder.program.substr(0, 64)), holder.pid);
}

Result<std::vector<std::vector<wire::Holder>>> find_holders(
    vm::Factory& vms, const snapshots::Snapshot& snapshot, std::span<const std::uint64_t> offsets) {
  // An answer has a few hundred holders at most, and a page may have many.
  constexpr std::size_t kFramesInQuestion = 32;
  constexpr std::size_t kMostOfFrame = 256;
  const vmm::Vmm& backend = *TRY(vms.vmm.get());
  const auto frame_of = [&](std::uint64_t offset) {
    return backend.physical_address(snapshot.manifest.blueprint.size, offset) / kPageSize;
  };
  std::map<std::uint64_t, std::vector<wire::Holder>> by_frame;
  for (const std::uint64_t offset : offsets) by_frame.try_emplace(frame_of(offset));

  const vm::Guest guest = TRY(vms.restore(snapshot, {}));
  const Deadline deadline = 5min;
  for (auto next = by_frame.begin(); next != by_frame.end();) {
    wire::FindHolders question{.in_detail = true};
    for (; next != by_frame.end() && question.frames.size() < kFramesInQuestion; ++next)
      question.frames.push_back(next->first);
    wire::Holders answer = TRY(guest.call(question, deadline));
    for (wire::Holder& holder : answer.holders) {
      const auto asked = by_frame.find(holder.frame);
      holder.program = printable(holder.program.substr(0, 64));
      holder.file.resize(std::min<std::size_t>(holder.file.size(), 1000));
      if (asked != by_frame.end() && asked->second.size() < kMostOfFrame)
        asked->second.push_back(std::move(holder));
    }
  }
  std::vector<std::vector<wire::Holder>> holders;
  holders.reserve(offsets.size());
  for (const std::uint64_t offset : offsets) holders.push_back(by_frame.at(frame_of(offset)));
  return holders;
}

}  // namespace unclone::sandbox
