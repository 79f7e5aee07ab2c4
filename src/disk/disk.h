// A VM's writable disk, which lies in the VM's folder and outlives both the VM and this process.
//
// It is served by a process of its own, from deltas that it shares with others. Where the host
// cannot do that, and for a VM that boots, it is one plain file, which has to be copied.
#pragma once

#include <optional>

#include "base/io/work_folder.h"
#include "delta/stack.h"
#include "jail/settings.h"

namespace unclone::disk {

/// The name by which a VMM opens it, in the VM's folder.
inline constexpr const char* kDiskFile = "disk";

struct Options {
  std::uint64_t size = 0;
  /// Deltas are kept under this folder.
  Path work;
  /// It outlives this process, and what its guest flushes reaches the host's disk.
  bool lasts = false;
  /// The host memory that may be spent on caching it.
  std::uint64_t cache = 0;
  /// Empty only for the benchmark's baseline.
  std::optional<jail::Settings> confinement = jail::Settings();
  /// Only for comparisons.
  bool plain = false;
};

struct Usage {
  std::uint64_t size = 0;
  /// What it takes up on the host.
  std::uint64_t used = 0;
  /// The part of that which another sandbox or a loaded snapshot has too.
  std::uint64_t shared = 0;
  /// The part that was written since the last `seal`. All of a plain disk.
  std::uint64_t unsealed = 0;
  /// It differs after a write, though not always within the same few milliseconds.
  std::uint64_t writes = 0;
};

/// What the VMM of a served disk inherits.
struct Attachment {
  /// kDiskFile must lead to this. The server ends when it is closed for the last time.
  Fd file;
  /// A pipe that hangs up when the server ends.
  Fd lifeline;
};

/// One thread at a time may control it. Dropping it leaves its files to the folder's owner.
class Disk {
 public:
  /// An empty one, for a VMM that may start before `fill`.
  static Result<std::unique_ptr<Disk>> create(const WorkFolder& folder, const Options& options);
  /// That of a VM which runs: one that an earlier process left, or that booted on a plain file.
  static Result<std::unique_ptr<Disk>> open(const WorkFolder& folder, const Path& work);

  Disk() = default;
  Disk(const Disk&) = delete;
  Disk& operator=(const Disk&) = delete;
  virtual ~Disk() = default;

  /// Then `fill` and `seal` copy nothing. Any thread may ask.
  virtual bool is_served() const { return false; }
  /// For the one VMM of a served disk.
  virtual Attachment take_attachment() { return {}; }

  /// Gives an empty disk its content, before the guest runs. The disk may be the larger.
  virtual Result<void> fill(const delta::Stack& content) = 0;
  /// All that it holds now will survive a power cut, with the names in its folder. So will what its
  /// guest flushes from now on. It also prepares the next `seal`, which then has nothing to sync.
  virtual Result<void> sync() = 0;

  /// Its content at this instant. The VM must be paused. With `stays_paused` the result is only
  /// good for as long as the VM is, and nothing is copied.
  virtual Result<delta::Stack> seal(bool stays_paused) = 0;
  /// Goes on with `merged` in the place of what `seal` last gave, whose content is the same. The
  /// guest may be running.
  virtual Result<void> replace(const delta::Stack& merged) = 0;
  /// The deltas that lie beneath its guest's latest writes. Any thread may ask.
  virtual delta::Stack sealed() const { return {}; }

  /// Starts to note which blocks are written, and returns those that `discard` could give back.
  virtual Result<Extents> mark() = 0;
  /// Turns those blocks into zeros that take no space, but for the ones that were written since
  /// `mark`. It does nothing if `seal` came between. The guest of a served disk may be running.
  /// That of a plain disk must be paused, and any write at all since `mark` spares every block.
  virtual Result<void> discard(const Extents& blocks) = 0;

  /// Any thread may ask these two.
  virtual Usage usage() const = 0;
  /// Whether its server came to a bad end, which ends the VMM too.
  virtual bool has_failed() const { return false; }
};

/// What a VM that has ended left in its folder: at least all that its guest had flushed. The result
/// is good for as long as nothing writes there.
Result<delta::Stack> recover(const WorkFolder& folder, const Path& work);

/// Kills the server of the disk in that folder, if it has one. A VMM that waits for an answer
/// cannot end before it has one, or the server is gone.
void end_server(const Path& folder);

/// Why this host can have only plain disks, if so.
std::optional<std::string> obstacle_to_serving(const Path& work, const jail::Settings& confinement);

}  // namespace unclone::disk
