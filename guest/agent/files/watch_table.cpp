#include "agent/files/watch_table.h"

namespace unclone::agent {

Result<wire::WatchId> WatchTable::start(const wire::StartWatch& request) {
  if (entries_.size() == kMostWatches) {
    return fail(Fault::conflict, "the sandbox already has {} watches, which is the limit",
                kMostWatches);
  }
  Watch watch = TRY(Watch::start(request));
  entries_.emplace(++last_id_, Entry{std::move(watch), std::nullopt});
  return wire::WatchId{last_id_};
}

void WatchTable::read(std::uint32_t call, wire::WatchId id, Port& port) {
  const auto found = entries_.find(id.number);
  if (found == entries_.end() || found->second.call) {
    return port.reply<wire::Changes>(
        call, fail(Fault::not_found, "there is no idle watch {}", id.number));
  }
  found->second.call = call;
}

void WatchTable::stop(wire::WatchId id, Port& port) {
  const auto removed = entries_.extract(id.number);
  if (!removed) return;
  if (const std::optional<std::uint32_t> call = removed.mapped().call)
    port.reply<wire::Changes>(*call, {});
}

void WatchTable::watch(std::vector<pollfd>& fds) const {
  for (const auto& [id, entry] : entries_) {
    if (entry.call) fds.push_back({entry.watch.events().get(), POLLIN, 0});
  }
}

void WatchTable::advance(Port& port) {
  for (auto& [id, entry] : entries_) {
    const std::optional<std::uint32_t> call = entry.call;
    if (!call) continue;
    const Result<wire::Changes> changes = entry.watch.take_changes();
    if (changes->changes.empty()) continue;
    port.reply(*call, changes);
    entry.call.reset();
  }
}

}  // namespace unclone::agent
