// Memory, device state and disk from one instant, ready to be restored.
#pragma once

#include <memory>

#include "catalog/manifest.h"
#include "delta/stack.h"
#include "scan/image.h"
#include "vmm/vmm.h"

namespace unclone::snapshots {

enum class GivenAs : std::uint8_t {
  secret,
  /// A key in the sandbox's environment, which the agent always holds.
  variable,
  /// A key that one command was given, or that the environment no longer has.
  past_variable,
};

/// Stored, encrypted: fields may only be appended.
struct IssuedValue {
  std::string name;
  Secret value;
  GivenAs given_as = GivenAs::secret;
};

struct MemoryImage {
  MemoryId id;
  vmm::VerifiedImage image;
  /// The pages that a restore is known to touch, in order.
  std::vector<Extent> hot;
  /// Whose chunks it may share when it is stored. Empty for a new one, which is its saver's.
  std::string owner;
  /// Each guest that runs on it holds a copy, so they can be counted.
  std::shared_ptr<const bool> guests = std::make_shared<const bool>();
  /// As for a delta.
  std::vector<delta::Origin> origins;

  /// Only a bake is tried out.
  bool is_of_template() const { return !hot.empty(); }
};

/// The memory is an image that many snapshots share, and a patch of the pages that differ from it.
/// The patch and the disk share all but their latest deltas with the snapshots before.
struct Snapshot {
  Extents own_extents() const { return paused_vm != nullptr ? unread : patch.held(); }
  Result<void> for_each_own_page(const PieceSink& sink) const;
  /// Brings the manifest up to date with the image, the patch and the disk.
  void describe_content();

  catalog::Manifest manifest;
  std::shared_ptr<const MemoryImage> memory;
  delta::Stack patch;
  std::string devices;
  delta::Stack disk;
  /// The values behind `manifest.secrets`. Its descendants are searched for them in turn.
  std::vector<IssuedValue> held_secrets;
  /// How long the VM stood still for it. Not stored.
  Clock::duration pause{};
  /// The "NAME=value" entries that its sandbox had over its template's, and its template's keys.
  std::vector<Secret> environment;
  /// In the place of a patch: pages that are still in a paused VM. It can then only be stored or
  /// flattened.
  vmm::Vm* paused_vm = nullptr;
  Extents unread;
  /// If it is of a boot on another snapshot's disk: what its descendant's owner is told. None of
  /// its processes has started yet. Not stored.
  std::string boot_notice;
};

/// A cold snapshot. `manifest` has all but what the disk decides.
Result<Snapshot> snapshot_of_disk(catalog::Manifest manifest, delta::Stack disk);

/// Gives the snapshot an image of its own with the patch in it. That copies its memory once, and
/// from then on its clones share those pages too.
Result<void> flatten(Snapshot& snapshot);

/// For a new image of the memory that these two make, but for the pages `except`.
std::vector<delta::Origin> origins_in(const MemoryImage& memory, const delta::Stack& patch,
                                      const Extents& except = {});

/// All of the image, mapped. One that is streamed is waited for first, as a page that failed to
/// arrive in a mapping would kill this process.
Result<scan::Image> view_of(const vmm::VerifiedImage& image);
Result<scan::Image> view_of(const delta::Stack& stack, scan::Image beneath = {});
Result<scan::Image> view_of_memory(const Snapshot& snapshot);

}  // namespace unclone::snapshots
