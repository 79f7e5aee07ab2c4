#include "volume/session.h"

#include "base/bytes.h"
#include "wire/codec.h"

namespace unclone::volume {
namespace {

/// A daemon of another version may read these two.
struct SlotNote {
  enum class Stage : std::uint8_t { untouched, begun, answered };

  /// An Intent's number, or the size of the answer.
  std::uint64_t value = 0;
  Stage stage = Stage::untouched;
  std::array<std::uint8_t, 7> unused{};
};

/// The notebook has the size of a list of these, and that list.
struct LocksOfMount {
  std::string key;
  std::string path;
  std::vector<LockRecord> locks;
};

}  // namespace

Session::Session(const std::vector<Mount>& mounts, Window window, const std::stop_token& stop)
    : window_(std::move(window)) {
  for (const Mount& mount : mounts) servers_.emplace_back(mount, allowance_, stop);
}

Result<void> Session::resume(std::span<const wire::OpenNode> open) {
  const std::string notebook = TRY(window_.read(0, wire::kNotebookSize));
  std::uint32_t size = 0;
  std::memcpy(&size, notebook.data(), sizeof size);
  const auto noted = wire::decode<std::vector<LocksOfMount>>(notebook.substr(sizeof size, size))
                         .value_or(std::vector<LocksOfMount>());
  for (std::uint32_t number = 0; Server & server : servers_) {
    std::set<NodeId> nodes;
    for (const wire::OpenNode& file : open.first(std::min(open.size(), wire::kMostOpenNodes))) {
      if (file.mount == number) nodes.insert(file.node);
    }
    const auto own = std::ranges::find_if(noted, [&](const LocksOfMount& entry) {
      return entry.key == server.mount().folder->key() && entry.path == server.mount().path;
    });
    server.resume(nodes, own == noted.end() ? std::vector<LockRecord>() : own->locks);
    ++number;
  }
  reclaim_locks();
  return write_notebook();
}

/// Locks that do not fit hold only as long as this session.
Result<void> Session::write_notebook() {
  std::vector<LocksOfMount> all;
  all.reserve(servers_.size());
  for (Server& server : servers_)
    all.push_back({server.mount().folder->key(), server.mount().path, server.locks().records()});
  std::string encoded = wire::encode(all);
  if (encoded.size() + sizeof(std::uint32_t) > wire::kNotebookSize) encoded.clear();
  if (encoded == notebook_) return {};
  notebook_ = encoded;
  return window_.write(0, encoded.insert(0, bytes_of(static_cast<std::uint32_t>(encoded.size()))));
}

Result<wire::ServeVolumes> Session::serve(std::uint32_t slot, const wire::VolumeRequest& request) {
  const std::size_t answer_start = wire::start_of_answer(request.size);
  if (request.mount >= servers_.size() || answer_start > wire::kSlotSize)
    return fail(Fault::guest, "the guest asks for a volume that it does not have, or too much");
  const std::size_t start = wire::start_of_slot(slot);
  const std::string bytes = TRY(window_.read(start, wire::kSlotNoteSize + request.size));
  SlotNote found;
  std::memcpy(&found, bytes.data(), sizeof found);
  if (found.stage == SlotNote::Stage::answered)
    return wire::ServeVolumes{slot, static_cast<std::uint32_t>(found.value)};

  const auto note = [&](SlotNote::Stage stage, std::uint64_t value) {
    return window_.write(start, bytes_of(SlotNote{value, stage}));
  };
  Intent intent{std::nullopt, std::bind_front(note, SlotNote::Stage::begun)};
  if (found.stage == SlotNote::Stage::begun) intent.earlier = found.value;
  const Answer answer = servers_[request.mount].answer(
      std::string_view(bytes).substr(wire::kSlotNoteSize), request.is_last, intent);
  if (answer.changes_locks) TRY(write_notebook());
  if (answer.later) return wire::ServeVolumes{.slot = slot, .later = true};
  if (answer.bytes.size() > wire::kSlotSize - answer_start)
    return fail(Fault::guest, "the guest has left no room for an answer");
  TRY(window_.write(start + answer_start, answer.bytes));
  if (answer.is_final) TRY(note(SlotNote::Stage::answered, answer.bytes.size()));
  return wire::ServeVolumes{slot, static_cast<std::uint32_t>(answer.bytes.size()), false,
                            answer.has_changed};
}

bool Session::reclaim_locks() {
  bool has_all = true;
  for (Server& server : servers_) has_all = server.locks().reclaim() && has_all;
  return has_all;
}

wire::DropVolumeCaches Session::prepare_capture() {
  wire::DropVolumeCaches request{.settle = true};
  for (std::uint32_t number = 0; Server & server : servers_)
    server.prepare_capture(number++, request.names);
  return request;
}

}  // namespace unclone::volume
