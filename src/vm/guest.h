// A running VM with its folder and the channel to its agent. Dropping it leaves nothing behind.
#pragma once

#include <memory>

#include "base/laps.h"
#include "base/text/text.h"
#include "net/link.h"
#include "snapshots/snapshot.h"
#include "vm/channel.h"
#include "wire/secrets.h"

namespace unclone::vm {

/// How long an agent gets for a call that involves no waiting of its own.
inline constexpr Milliseconds kCallTimeout = 60s;

/// For the calls that Unclone makes on its own account: if the agent objects to one, the fault is
/// the guest's and not the caller's.
template <class T>
Result<T> blame_guest(std::string_view subject, Result<T> result) {
  if (!result && result.error().fault != Fault::timeout &&
      result.error().fault != Fault::interrupted) {
    result.error().fault = Fault::guest;
  }
  return about(subject, std::move(result));
}

/// The console's last lines, or those up to a panic, whose cause matters more than its stack.
/// It is empty or begins with a line break, to follow a message.
std::string console_excerpt(std::string_view console);

class VolumeLink;

class Guest {
 public:
  /// Dials the agent. After a failure the folder and the VM are still the caller's.
  static Result<Guest> connect(WorkFolder&& folder, std::unique_ptr<vmm::Vm>&& vm,
                               catalog::Blueprint blueprint,
                               Channel::Past past = Channel::Past::clean);

  Guest(Guest&&) noexcept = default;
  Guest& operator=(Guest&&) = delete;
  ~Guest();

  template <class Request>
  Result<typename Request::Reply> call(const Request& request,
                                       Deadline deadline = kCallTimeout) const {
    return channel->call(request, deadline);
  }

  /// Adds the console's last lines to an error that they may explain.
  template <class T>
  Result<T> explain(Result<T> result) const {
    if (!result &&
        (result.error().fault == Fault::guest || result.error().fault == Fault::timeout)) {
      result.error() = with_memory_trouble(std::move(result.error()));
      result.error().message += console_excerpt(vm->console());
    }
    return result;
  }

  /// Adds what the store has to do with it, if its memory is still arriving.
  Error with_memory_trouble(Error error) const;
  /// Adds how it stopped, if it has. It quotes nothing that the guest printed, so it may be stored.
  Error with_cause_of_death(Error death) const;

  void run_on(std::shared_ptr<const snapshots::MemoryImage> image) {
    counted_ = image->guests;
    memory = std::move(image);
  }

  WorkFolder folder;
  std::unique_ptr<disk::Disk> disk;
  /// Null if it has no network.
  std::unique_ptr<net::Link> link;
  /// The rules in force. Until there are some, no packet leaves.
  std::optional<net::Egress> egress;
  /// It comes into force with them.
  std::shared_ptr<const net::Oversight> oversight = std::make_shared<net::Oversight>();
  std::unique_ptr<vmm::Vm> vm;
  /// Others may hold it longer: their calls fail once the guest is gone.
  std::shared_ptr<Channel> channel;
  /// Null without volumes. Its thread uses `vm` and `channel`.
  std::shared_ptr<VolumeLink> volumes;
  catalog::Blueprint blueprint;
  /// What its memory is mapped from. Null for a guest that was booted.
  std::shared_ptr<const snapshots::MemoryImage> memory;
  /// Over that image, its memory as of its launch or its last capture.
  delta::Stack patch;
  /// The pages that it has written since, as far as its VM has been asked. Empty if not known.
  std::optional<Extents> written;
  std::uint64_t generation = 0;
  /// The last that a renewal gave it, if this process did that.
  std::optional<wire::Identity> identity;
  /// See Snapshot::boot_notice.
  std::string boot_notice;
  /// As of the capture that it last ran on from.
  std::vector<wire::Uncovered> uncovered;
  /// Withdrawn for each capture, and placed before each thaw.
  std::vector<wire::SecretFile> secrets;
  /// Then its captures take more care.
  bool has_had_secrets = false;
  /// Its renewal has left its private keys in the channel's buffers, where its forks would find
  /// them.
  bool has_keys_in_buffers = true;
  /// An image in which a secret lies that it has overwritten. Its next capture takes it off that.
  MemoryId tainted_image;
  /// The phases of the restore that made it.
  Laps start_up;

 private:
  explicit Guest(WorkFolder own_folder) : folder(std::move(own_folder)) {}

  std::shared_ptr<const bool> counted_;
};

}  // namespace unclone::vm
