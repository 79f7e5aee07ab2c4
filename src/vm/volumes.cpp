#include "vm/volumes.h"

#include <condition_variable>
#include <deque>
#include <future>
#include <thread>

#include "volume/session.h"

namespace unclone::vm {
namespace {

volume::GuestMemory memory_of(const Guest& guest) {
  vmm::Vm* const vm = guest.vm.get();
  return {guest.blueprint.size.memory,
          [vm](std::uint64_t offset, std::span<char> buffer) -> Result<void> {
            const Pages pages = TRY(vm->read_pages({{offset, buffer.size()}}));
            pages.bytes().copy(buffer.data(), buffer.size());
            return {};
          },
          [vm](std::uint64_t offset, std::string_view bytes) {
            return vm->write_memory(offset, bytes);
          }};
}

}  // namespace

/// The work of a link's thread. The agent's replies may come after the link has gone.
// NOLINTNEXTLINE(misc-use-internal-linkage): GCC allows VolumeLink no member of such a type
class VolumeJobs {
 public:
  using Job = std::function<Result<void>()>;

  void add(Job job) {
    const std::scoped_lock lock(mutex_);
    jobs_.push_back(std::move(job));
    arrived_.notify_one();
  }

  /// Null at the deadline, or after a stop.
  Job take(const std::stop_token& stop, Deadline deadline) {
    std::unique_lock lock(mutex_);
    if (!arrived_.wait_until(lock, stop, deadline.end(), [&] { return !jobs_.empty(); })) return {};
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    return job;
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::deque<Job> jobs_;
};

/// Serves one guest on a thread of its own, one request at a time. It calls the agent only in
/// answer to it, so it is silent when the agent is.
class VolumeLink {
 public:
  /// `awaited` is dropped once the guest has its locks again.
  VolumeLink(const Guest& guest, std::vector<volume::Mount> mounts,
             std::vector<std::shared_ptr<void>> awaited = {})
      : channel_(guest.channel),
        memory_(memory_of(guest)),
        mounts_(std::move(mounts)),
        awaited_(std::move(awaited)) {
    wire::AttachVolumes request;
    for (const volume::Mount& mount : mounts_)
      request.mounts.push_back({mount.folder->key(), mount.path, mount.read_only});
    call(request, std::bind_front(&VolumeLink::begin, this));
    thread_ = std::jthread(std::bind_front(&VolumeLink::run, this));
  }

  Result<void> wait_until_placed(Deadline deadline) {
    std::future<Result<void>> placed = outcome_.get_future();
    if (placed.wait_until(deadline.end()) == std::future_status::ready) return placed.get();
    return fail(Fault::timeout, "the guest does not answer");
  }

  Result<wire::DropVolumeCaches> prepare_capture(Deadline deadline) {
    const auto prepared = std::make_shared<std::promise<wire::DropVolumeCaches>>();
    std::future<wire::DropVolumeCaches> request = prepared->get_future();
    jobs_->add([this, prepared] {
      prepared->set_value(session_ ? session_->prepare_capture() : wire::DropVolumeCaches{true});
      return Result<void>();
    });
    if (request.wait_until(deadline.end()) == std::future_status::ready) return request.get();
    return fail(Fault::timeout, "a request to a volume does not end");
  }

 private:
  template <class Request, class Next>
  void call(const Request& request, Next next) {
    channel_->post(request, [jobs = jobs_, next](Result<typename Request::Reply> reply) {
      jobs->add([next, reply = std::move(reply)] { return reply.and_then(next); });
    });
  }

  void run(const std::stop_token& stop) {
    stop_ = stop;
    Result<void> going;
    for (Deadline next_try = 0s; going && !stop.stop_requested();) {
      if (const VolumeJobs::Job job = jobs_->take(stop, next_try)) going = job();
      if (session_ && next_try.passed())
        next_try = session_->reclaim_locks() ? Deadline::never() : 100ms;
    }
    session_.reset();
    if (going) return;
    // Its programs would wait for ever.
    channel_->end({Fault::guest, "its volumes have failed: " + going.error().message});
    tell(going);
  }

  void tell(const Result<void>& outcome) {
    if (!std::exchange(has_outcome_, true)) outcome_.set_value(outcome);
  }

  Result<void> begin(const wire::VolumesAttached& attached) {
    session_.emplace(mounts_, TRY(volume::Window::of(memory_, attached)), stop_);
    TRY(session_->resume(attached.open));
    awaited_.clear();
    for (std::uint32_t slot = 0; slot < wire::kVolumeSlots; ++slot) await({slot});
    call(wire::PlaceVolumes{}, [this](wire::Done) {
      tell({});
      return Result<void>();
    });
    return {};
  }

  void await(const wire::ServeVolumes& done) {
    call(done, [this, slot = done.slot](const wire::VolumeRequest& request) -> Result<void> {
      await(TRY(session_->serve(slot, request)));
      return {};
    });
  }

  const std::shared_ptr<Channel> channel_;
  const volume::GuestMemory memory_;
  const std::vector<volume::Mount> mounts_;
  std::vector<std::shared_ptr<void>> awaited_;
  const std::shared_ptr<VolumeJobs> jobs_ = std::make_shared<VolumeJobs>();
  std::promise<Result<void>> outcome_;
  bool has_outcome_ = false;
  std::stop_token stop_;
  std::optional<volume::Session> session_;
  std::jthread thread_;
};

Result<void> attach_volumes(Guest& guest, std::vector<volume::Mount> mounts, Deadline deadline) {
  if (mounts.empty()) return {};
  guest.volumes = std::make_shared<VolumeLink>(guest, std::move(mounts));
  Result<void> placed = guest.volumes->wait_until_placed(deadline);
  if (!placed && placed.error().message.find("too old") != std::string::npos) {
    return fail(Fault::invalid,
                "this snapshot was made by an older Unclone, whose agent cannot mount volumes; "
                "start from its template, or from the snapshot with --cold");
  }
  return about("cannot mount the volumes", std::move(placed));
}

void adopt_volumes(Guest& guest, std::vector<volume::Mount> mounts) {
  std::vector<std::shared_ptr<void>> awaited;
  awaited.reserve(mounts.size());
  for (const volume::Mount& mount : mounts) awaited.push_back(mount.folder->await_guest());
  guest.volumes = std::make_shared<VolumeLink>(guest, std::move(mounts), std::move(awaited));
}

Result<void> drop_volume_caches(const Guest& guest, Deadline deadline) {
  if (guest.volumes) TRY(guest.call(wire::DropVolumeCaches{}, deadline));
  return {};
}

Result<void> settle_volumes(const Guest& guest, Deadline deadline) {
  if (!guest.volumes) return {};
  const wire::DropVolumeCaches request = TRY(guest.volumes->prepare_capture(deadline));
  TRY(blame_guest("cannot settle the volumes", guest.call(request, deadline)));
  return {};
}

}  // namespace unclone::vm
