// A guest that the daemon keeps: a running sandbox, or a clone in the pool.
#pragma once

#include <atomic>
#include <mutex>

#include "service/state/brake.h"
#include "service/state/load_history.h"
#include "service/state/memory_ledger.h"
#include "service/state/trim_schedule.h"
#include "vm/guest.h"

namespace unclone::service {

/// Many threads hold one, and any of them may outlast the VM: `stop` ends that at once, and their
/// calls then fail.
class Instance {
 public:
  Instance(std::string owner, vm::Guest guest, std::shared_ptr<Charge> charge);

  /// Only for whoever has the sandbox's lock, which also keeps anyone from stopping it.
  vm::Guest& guest() { return *guest_; }

  /// A call for a user, which counts as use of the sandbox.
  template <class Request>
  Result<typename Request::Reply> call(const Request& request) {
    // Each call that waits holds a thread, and a guest that stalls must not get them all.
    constexpr int kMostWaiting = 64;
    touch();
    Result<typename Request::Reply> reply =
        fail(Fault::busy, "{} calls are waiting for this sandbox", kMostWaiting);
    if (++waiting_ <= kMostWaiting) reply = channel_->call(request, vm::kCallTimeout);
    --waiting_;
    return reply;
  }

  template <class Request>
  void post(const Request& request, std::function<void(Result<typename Request::Reply>)> done) {
    touch();
    channel_->post(request, std::move(done));
  }

  /// Counts a stream to or from the guest for as long as the result is held. It keeps one sandbox's
  /// users from taking all the daemon's connections.
  static Result<std::shared_ptr<Instance>> for_stream(std::shared_ptr<Instance> instance);

  void touch() { last_used_ = Clock::now(); }
  Clock::time_point last_used() const { return last_used_; }

  /// Why the guest can no longer be reached, if it cannot.
  std::optional<Error> death() const { return channel_->ended(); }
  bool image_is_arriving() const { return image_is_arriving_; }
  /// Gives the guest up for dead once a page of its image could not be fetched. KVM would ask for
  /// the page again for ever, and does not say for which guest, so this holds for all on the image.
  /// It waits for the image's server.
  void watch_image();
  /// Waits for the end of a capture that is under way. False if the VM has ended with it.
  bool outlasts_capture();
  /// Samples the VM's memory for admission, and returns it.
  std::uint64_t measure();
  /// The last of those samples.
  std::uint64_t measured();
  /// For the scheduler's thread. A VM that is neither growing nor being called is measured only
  /// once a second.
  void sample_memory();
  LoadHistory& load() const { return *load_; }
  /// Asks the guest for its load, if that is due. It does not wait, and does not count as use.
  void sample_load();
  std::string console();

  /// What its disk takes up on the host.
  std::uint64_t disk_used() { return disk_usage().used; }
  disk::Usage disk_usage();
  catalog::Holding holding();
  /// The size of its image, unless that is its template's. A park may have to store it.
  std::uint64_t own_image() const { return own_image_; }
  /// For whoever has the sandbox's lock, after a capture.
  void note_image();

  /// Kills the VM. Calls under way fail with `cause`. Its folder goes when the result does.
  std::optional<WorkFolder> stop(const Error& cause);

  /// It does not change once the sandbox is in the table of instances.
  std::string tenant;
  /// Whether its template names a user for the calls that name none.
  const bool has_template_user;
  Brake brake;
  TrimSchedule trim;

  /// In a fleet: whether the watchdog has been told if it is to be spared.
  std::atomic<bool> limits_are_known = false;

 private:
  const std::shared_ptr<vm::Channel> channel_;
  const std::shared_ptr<LoadHistory> load_ = std::make_shared<LoadHistory>();
  std::atomic<Clock::time_point> last_used_ = Clock::now();
  std::atomic<std::uint64_t> own_image_ = 0;
  std::atomic<int> waiting_ = 0;
  std::atomic<int> streams_ = 0;
  std::atomic<bool> image_is_arriving_ = false;
  /// A capture may move the guest to another.
  std::weak_ptr<const snapshots::MemoryImage> first_image_;
  /// Those from before its time.
  std::uint64_t failed_reads_ = 0;
  std::uint64_t last_sample_ = 0;
  Deadline next_sample_ = 0s;
  std::mutex mutex_;
  std::unique_ptr<vm::Guest> guest_;
  std::shared_ptr<Charge> charge_;
};

/// For `post`: tells `next` whether a call that returns nothing succeeded.
std::function<void(Result<wire::Done>)> telling(std::function<void(Result<void>)> next);

}  // namespace unclone::service
