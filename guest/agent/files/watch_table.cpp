#include "agent/files/watch_table.h"

namespace unclone::agent {

Result<wire::WatchId> WatchTable::add(std::shared_ptr<Watch> watch) {
  if (entries_.size() == kMostWatches) {
    return fail(Fault::conflict, "the sandbox already has {} watches, which is the limit",
                kMostWatches);
  }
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
    if (entry.call && !entry.is_lent) fds.push_back({entry.watch->events().get(), POLLIN, 0});
  }
}

void WatchTable::advance(FileWorkers& workers, Port& port) {
  for (auto& [id, entry] : entries_) {
    pollfd events{entry.watch->events().get(), POLLIN, 0};
    if (!entry.call || entry.is_lent || ::poll(&events, 1, 0) != 1) continue;
    entry.is_lent = true;
    const Result<void> started = workers.look([this, &port, number = id, lent = entry.watch] {
      return
          [this, &port, number, changes = lent->take_changes()] { deliver(number, changes, port); };
    });
    if (!started) deliver(id, {{wire::Change()}}, port);  // An overflow.
  }
}

void WatchTable::deliver(std::uint32_t id, const wire::Changes& changes, Port& port) {
  const auto found = entries_.find(id);
  if (found == entries_.end()) return;
  found->second.is_lent = false;
  if (changes.changes.empty()) return;
  if (const std::optional<std::uint32_t> call = std::exchange(found->second.call, std::nullopt))
    port.reply<wire::Changes>(*call, changes);
}

}  // namespace unclone::agent
