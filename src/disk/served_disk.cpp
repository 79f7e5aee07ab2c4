#include "disk/served_disk.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <mutex>

#include "base/io/file.h"
#include "delta/block_map.h"
#include "disk/server/orders.h"
#include "disk/server_process.h"

namespace unclone::disk {
namespace {

/// The deltas in use that will survive a power cut. Each is synced once, however many VMs have it.
class DurableDeltas {
 public:
  static DurableDeltas& of_process() {
    static DurableDeltas deltas;
    return deltas;
  }

  SharedDelta find(const DeltaId& id) {
    const std::scoped_lock lock(mutex_);
    const auto found = known_.find(id);
    return found == known_.end() ? nullptr : found->second.lock();
  }

  void add(const SharedDelta& delta) {
    const std::scoped_lock lock(mutex_);
    if (known_.size() >= next_sweep_) {
      std::erase_if(known_, [](const auto& entry) { return entry.second.expired(); });
      next_sweep_ = 2 * known_.size();
    }
    known_[delta->id] = delta;
  }

  Result<void> sync(const delta::Stack& stack) {
    for (const SharedDelta& delta : stack.deltas) {
      if (find(delta->id) == delta) continue;
      TRY(delta->file.sync());
      add(delta);
    }
    return {};
  }

 private:
  std::mutex mutex_;
  std::map<DeltaId, std::weak_ptr<const delta::Delta>> known_;
  std::size_t next_sweep_ = 0;
};

Result<void> sync_path(const Path& path) {
  return TRY(Fd::open(path, O_RDONLY)).sync();
}

class ServedDisk final : public Disk {
 public:
  struct State {
    std::uint64_t size = 0;
    bool lasts = true;
    delta::Stack sealed;
    DeltaId top;
    /// The next top.
    std::optional<DeltaId> spare;
  };

  ServedDisk(DeltaFolder folder, ServerProcess server, State state)
      : folder_(std::move(folder)), server_(std::move(server)), state_(std::move(state)) {}

  bool is_served() const override { return true; }
  Attachment take_attachment() override { return server_.take_attachment(); }
  bool has_failed() const override { return server_.has_failed(); }

  Result<void> fill(const delta::Stack& content) override {
    set_sealed(TRY(bring_in(content)));
    is_listed_ = false;
    return put_beneath();
  }

  Result<void> sync() override {
    TRY(follow(TRY(server_.order(orders::kAsk))));
    TRY(prepare_seal());
    return state_.lasts ? sync_path(folder_.file_of(state_.top)) : Result<void>();
  }

  Result<delta::Stack> seal(bool stays_paused) override {
    TRY(catch_up());
    if (stays_paused) return look();
    TRY(prepare_seal());
    const std::array<Fd, 2> files = {TRY(Fd::open(folder_.file_of(state_.top), O_RDONLY)),
                                     TRY(Fd::open(folder_.file_of(*state_.spare), O_RDWR))};
    is_in_doubt_ = true;
    TRY(follow(TRY(server_.order(std::string(orders::kSeal) + state_.spare->text, files))));
    return state_.sealed;
  }

  Result<void> replace(const delta::Stack& merged) override {
    if (is_in_doubt_) return fail(Fault::conflict, "the disk's last seal has failed");
    delta::Stack stack = TRY(bring_in(merged));
    // The list that is on the disk has the same content, whichever of the two it is.
    is_listed_ = false;
    set_sealed(std::move(stack));
    TRY(put_beneath());
    return prepare_seal();
  }

  delta::Stack sealed() const override {
    const std::scoped_lock lock(mutex_);
    return state_.sealed;
  }

  Result<Extents> mark() override {
    TRY(follow(TRY(server_.order(orders::kMark))));
    Extents data = TRY(data_extents(TRY(Fd::open(folder_.file_of(state_.top), O_RDONLY))));
    const Extents zeroed =
        TRY(delta::BlockMap::read(TRY(Fd::open(folder_.file_of(state_.top), O_RDONLY)))).held;
    const std::vector<Extents> visible = state_.sealed.visible();
    for (std::size_t at = 0; at < visible.size(); ++at)
      data = unite(data, without(overlap(visible[at], state_.sealed.deltas[at]->data), zeroed));
    return overlap(data, Extents{{0, state_.size}});
  }

  Result<void> discard(const Extents& blocks) override {
    const std::array<Fd, 1> list = {TRY(make_memory_file("unclone-blocks", 0))};
    TRY(list[0].write_all(
        {reinterpret_cast<const char*>(blocks.data()), blocks.size() * sizeof(Extent)}));
    return without_value(server_.order(orders::kDiscard, list));
  }

  Usage usage() const override {
    Usage usage{state_.size};
    std::unique_lock lock(mutex_);
    for (std::size_t at = 0; at < spaces_.size(); ++at) {
      usage.used += spaces_[at];
      if (state_.sealed.deltas[at].use_count() > 1) usage.shared += spaces_[at];
    }
    const Path top = folder_.file_of(state_.top);
    lock.unlock();
    struct stat status{};
    if (::stat(top.c_str(), &status) != 0) return usage;
    // Its footer is not the guest's.
    usage.unsealed = std::max<std::uint64_t>(status.st_blocks * S_BLKSIZE, kPageSize) - kPageSize;
    usage.used += usage.unsealed;
    usage.writes = (status.st_mtim.tv_sec * std::uint64_t{1'000'000'000}) + status.st_mtim.tv_nsec;
    return usage;
  }

  void set_sealed(delta::Stack stack, std::optional<DeltaId> new_top = std::nullopt) {
    std::vector<std::uint64_t> spaces;
    spaces.reserve(stack.deltas.size());
    for (const SharedDelta& delta : stack.deltas) spaces.push_back(length_of(delta->data));
    const std::scoped_lock lock(mutex_);
    // The old ones are dropped after the lock, as the last link to a large file goes slowly.
    std::swap(state_.sealed, stack);
    spaces_ = std::move(spaces);
    if (new_top) state_.top = *std::move(new_top);
  }

  Result<void> put_beneath() const {
    std::vector<Fd> files;
    files.reserve(state_.sealed.deltas.size());
    for (const SharedDelta& delta : state_.sealed.deltas)
      files.push_back(TRY(Fd::open(folder_.file_of(delta->id), O_RDONLY)));
    return without_value(server_.order(orders::kPutBeneath, files));
  }

 private:
  Result<delta::Stack> bring_in(const delta::Stack& stack) const {
    delta::Stack own;
    for (const SharedDelta& delta : stack.deltas) {
      const auto& had = state_.sealed.deltas;
      const auto same = std::ranges::find(had, delta->id, &delta::Delta::id);
      own.deltas.push_back(same != had.end() ? *same : TRY(folder_.bring_in(delta)));
    }
    return own;
  }

  /// Makes sure that there is a spare, and that the durable list has all that we have.
  Result<void> prepare_seal() {
    if (!state_.spare) {
      state_.spare = TRY(folder_.make_top(state_.size));
      is_listed_ = false;
    }
    if (is_listed_) return {};
    std::vector<DeltaId> list;
    list.reserve(state_.sealed.deltas.size() + 2);
    for (const SharedDelta& delta : state_.sealed.deltas) list.push_back(delta->id);
    list.insert(list.end(), {state_.top, *state_.spare});
    if (state_.lasts) {
      // First, so that one commit of the host's journal serves for all but the last step.
      TRY(folder_.draft_list(list));
      TRY(DurableDeltas::of_process().sync(state_.sealed));
      TRY(sync_path(folder_.file_of(*state_.spare)));
      if (!has_place_) {
        TRY(sync_path(folder_.file_of(state_.top)));
        TRY(sync_path(folder_.path.parent_path()));
      }
      has_place_ = true;
      TRY(folder_.publish_list());
    }
    is_listed_ = true;
    folder_.remove_all_but(list);
    return {};
  }

  Result<void> catch_up() {
    return is_in_doubt_ ? follow(TRY(server_.order(orders::kAsk))) : Result<void>();
  }

  /// The server has said which is its top.
  Result<void> follow(const DeltaId& top) {
    if (top != state_.top) {
      if (top != state_.spare) return fail(Fault::guest, "the disk's server has a top of its own");
      delta::Stack stack = state_.sealed;
      stack.deltas.push_back(TRY(folder_.share(state_.top)));
      // The server has flushed it, and a recovery can do without its map.
      if (state_.lasts) DurableDeltas::of_process().add(stack.deltas.back());
      set_sealed(std::move(stack), top);
      state_.spare.reset();
    }
    is_in_doubt_ = false;
    return {};
  }

  /// It needs no room on the host's disk, so a sandbox can be parked when there is none.
  Result<delta::Stack> look() const {
    const Result<DeltaId> settled = server_.order(orders::kSettle);
    if (!settled && settled.error().fault != Fault::no_space) return Failure(settled.error());
    delta::Delta top = TRY(folder_.read_unsealed(state_.top));
    top.id = DeltaId::random();  // Its own is for what it will hold when it is sealed.
    delta::Stack stack = state_.sealed;
    if (!top.held.empty() || stack.size() != top.size)
      stack.deltas.push_back(std::make_shared<const delta::Delta>(std::move(top)));
    return stack;
  }

  const DeltaFolder folder_;
  ServerProcess server_;
  /// Held to change the sealed deltas or the top, and by other threads to read them.
  mutable std::mutex mutex_;
  State state_;
  /// What each of the sealed deltas takes up.
  std::vector<std::uint64_t> spaces_;
  /// Whether the folder and its first top are durable.
  bool has_place_ = false;
  bool is_listed_ = false;
  /// The server may have gone on to the spare.
  bool is_in_doubt_ = false;
};

}  // namespace

Result<std::unique_ptr<Disk>> create_served_disk(const DeltaFolder& folder,
                                                 const Options& options) {
  TRY(make_folders(folder.path));
  const DeltaId top = TRY(folder.make_top(options.size));
  return std::make_unique<ServedDisk>(folder, TRY(ServerProcess::start(folder.path, top, options)),
                                      ServedDisk::State{options.size, options.lasts, {}, top});
}

Result<std::unique_ptr<Disk>> open_served_disk(const DeltaFolder& folder) {
  ServerProcess server(folder.path);
  ServedDisk::State state{.top = TRY(server.order(orders::kAsk))};
  const std::vector<DeltaId> list = TRY(folder.read_list());
  const auto top = std::ranges::find(list, state.top);
  if (top == list.end()) return fail(Fault::guest, "the disk's server has a top of its own");
  if (top + 1 != list.end()) state.spare = top[1];
  state.size = TRY(delta::BlockMap::read(TRY(Fd::open(folder.file_of(*top), O_RDONLY)))).size;
  delta::Stack sealed;
  for (const DeltaId& id : std::span(list.begin(), top)) {
    SharedDelta delta = DurableDeltas::of_process().find(id);
    if (!delta) delta = TRY(folder.share(id));
    DurableDeltas::of_process().add(delta);
    sealed.deltas.push_back(std::move(delta));
  }
  auto disk = std::make_unique<ServedDisk>(folder, std::move(server), std::move(state));
  disk->set_sealed(std::move(sealed));
  return disk;
}

Result<delta::Stack> recover_served_disk(const DeltaFolder& folder) {
  delta::Stack stack;
  for (const DeltaId& id : TRY(folder.read_list())) {
    delta::Delta found = TRY(folder.read_unsealed(id));
    if (found.held.empty() && stack.size() == found.size) continue;
    // A launch can link to one whose map is whole. Without room for our link, it is still good.
    const Result<SharedDelta> linked = folder.share(id);
    if (linked && (*linked)->held == found.held) {
      stack.deltas.push_back(*linked);
    } else {
      stack.deltas.push_back(std::make_shared<const delta::Delta>(std::move(found)));
    }
  }
  return stack;
}

}  // namespace unclone::disk
