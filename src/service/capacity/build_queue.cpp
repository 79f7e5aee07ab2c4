#include "service/capacity/build_queue.h"

#include <algorithm>

#include "base/text/units.h"

namespace unclone::service {

Result<std::shared_ptr<BuildQueue::Place>> BuildQueue::join(const std::string& tenant) {
  const std::scoped_lock lock(mutex_);
  // Harbor knows these words, and tries again.
  constexpr const char* kFull = "{} has the maximum number of concurrent builds, {}; try again";
  if (builds_ == kMostBuilds) return fail(Fault::busy, kFull, "the host", kMostBuilds);
  Share& share = shares_[tenant];
  if (share.builds == kMostBuildsOfATenant)
    return fail(Fault::busy, kFull, "tenant " + tenant, kMostBuildsOfATenant);
  ++share.builds;
  ++builds_;
  return std::make_shared<Place>(*this, tenant);
}

BuildQueue::Place::~Place() {
  const std::scoped_lock lock(queue_->mutex_);
  const auto share = queue_->shares_.find(tenant_);
  share->second.disk -= disk_;
  share->second.memory -= memory_;
  if (--share->second.builds == 0) queue_->shares_.erase(share);
  --queue_->builds_;
}

Result<void> BuildQueue::Place::hold(std::uint64_t disk, std::uint64_t memory) {
  const std::scoped_lock lock(queue_->mutex_);
  Share& share = queue_->shares_.at(tenant_);
  if (share.disk + disk > queue_->most_disk_ || share.memory + memory > queue_->most_memory_) {
    return fail(Fault::busy,
                "the builds of tenant {} may hold {} of files and {} of names together; try again",
                tenant_, format_size(queue_->most_disk_), format_size(queue_->most_memory_));
  }
  share.disk += disk;
  share.memory += memory;
  disk_ += disk;
  memory_ += memory;
  return {};
}

const BuildQueue::Place* BuildQueue::next() const {
  if (running_.size() == kMostRunningBuilds) return nullptr;
  const Place* best = nullptr;
  std::pair<std::size_t, std::uint64_t> best_rank(kMostRunningBuildsOfATenant, 0);
  for (const Place* const place : waiting_) {
    const auto is_twin = [&](const Place* other) {
      return other->tenant_ == place->tenant_ && other->name_ == place->name_;
    };
    const decltype(best_rank) rank(std::ranges::count(running_, place->tenant_, &Place::tenant_),
                                   shares_.at(place->tenant_).last_turn);
    if (rank < best_rank && std::ranges::none_of(running_, is_twin))
      std::tie(best, best_rank) = std::pair(place, rank);
  }
  return best;
}

std::size_t BuildQueue::count_ahead(const Place& place) const {
  return std::ranges::count(running_, place.tenant_, &Place::tenant_) +
         std::ranges::count(waiting_.begin(), std::ranges::find(waiting_, &place), place.tenant_,
                            &Place::tenant_);
}

BuildQueue::Turn BuildQueue::Place::wait_for_turn(const std::string& name,
                                                  const std::stop_token& stop,
                                                  const Progress& progress) {
  BuildQueue& queue = *queue_;
  std::unique_lock lock(queue.mutex_);
  name_ = name;
  queue.waiting_.push_back(this);
  while (queue.next() != this && !stop.stop_requested()) {
    // Other tenants' builds are no business of this one's.
    const std::size_t ahead = queue.count_ahead(*this);
    lock.unlock();
    progress(Tell::step, ahead == 0 ? "waiting for a turn"
                                    : fmt::format("waiting for a turn, behind {} of yours", ahead));
    lock.lock();
    queue.changed_.wait(lock, stop,
                        [&] { return queue.next() == this || queue.count_ahead(*this) != ahead; });
  }
  queue.waiting_.remove(this);
  queue.changed_.notify_all();
  // Once it has been requested it stays so, which leaves only the other way out of the loop.
  if (stop.stop_requested()) return nullptr;
  queue.running_.push_back(this);
  queue.shares_.at(tenant_).last_turn = ++queue.turns_;
  return {this, [](Place* place) {
            const std::scoped_lock again(place->queue_->mutex_);
            place->queue_->running_.remove(place);
            place->queue_->changed_.notify_all();
          }};
}

}  // namespace unclone::service
