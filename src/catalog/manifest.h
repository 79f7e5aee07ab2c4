// What a snapshot is made of. Stored with it and in the catalog: fields may only be appended.
#pragma once

#include <string>
#include <vector>

#include "base/id.h"
#include "delta/delta_id.h"
#include "image/recipe.h"
#include "vmm/vmm.h"
#include "wire/lifecycle.h"

namespace unclone::catalog {

/// What its template said about its clones. It outlives the template.
struct OnClone {
  /// The processes that each clone starts anew, and how it knows that they are ready.
  std::vector<image::Start> restarts;
  std::string ready;
  std::uint64_t ready_timeout_ms = 0;
  bool refuse_uncovered = false;
  std::vector<std::string> ready_arguments;
  /// Its init is systemd, which each clone has execute itself again.
  bool systemd = false;
  bool refuse_cryptographic = false;

  bool restarts_anything() const { return systemd || !restarts.empty(); }
};

/// The machine that a guest was booted as, which all its descendants must be too.
struct Blueprint {
  vmm::Size size;
  /// The digests of its read-only disks, lowest first.
  std::vector<std::string> layers;
  /// From Vmm::compatibility.
  std::string compatibility;
  OnClone on_clone;
  /// The release of the guest's kernel.
  std::string kernel;
  /// Where its clones may connect to, unless their creator says. Empty for the host's default.
  std::optional<net::Egress> egress;
  /// The part of its template's recipe that a boot needs, without keys. Snapshots of catalog 5 have
  /// none.
  std::optional<image::Recipe> start_up;
  /// Where in its memory the kernel keeps the boot ID. Snapshots of catalog 5 have 0, and an agent
  /// that mounts a file over the boot ID.
  std::uint64_t boot_id_offset = 0;
  /// The digest of the disk with its kernel's modules, which is kept as a layer is. Empty if it has
  /// none, as in catalog 5.
  std::string modules;
  /// The name of the authority that its trust stores have been given. Empty in catalog 5.
  std::string authority;

  /// All its read-only disks, in the order in which the guest sees them.
  std::vector<std::string> disks() const {
    std::vector<std::string> digests = layers;
    if (!modules.empty()) digests.push_back(modules);
    return digests;
  }
};

/// A secret that was found in a snapshot.
struct SecretHit {
  std::string name;
  /// For people: "in the memory of python3 (PID 81), as base64".
  std::string place;
  /// It was given as a variable, so copies within its tenant are meant to have it.
  bool is_variable = false;
};

/// A delta that is an object of its own in the store, which other snapshots may list too.
struct ListedDelta {
  DeltaId id;
  /// Of its data, hidden or not.
  std::uint64_t bytes = 0;
};

/// A delta or an image that several may have, and that counts once in their tenant's quota.
struct Shareable {
  std::string name;
  std::uint64_t bytes = 0;

  bool operator==(const Shareable&) const = default;
};

/// What a snapshot or a sandbox takes up.
struct Holding {
  void add(Shareable part) {
    total += part.bytes;
    shareables.push_back(std::move(part));
  }
  bool operator==(const Holding&) const = default;

  /// Its shareables included.
  std::uint64_t total = 0;
  std::vector<Shareable> shareables;
};

struct Manifest {
  SnapshotId id;
  Blueprint blueprint;
  /// The image that the snapshot's own pages are laid over.
  MemoryId memory;
  /// The guest's generation counter at the capture.
  std::uint64_t generation = 0;
  std::vector<wire::Uncovered> uncovered;
  std::vector<SecretHit> secrets;
  /// What it was captured on, for people. The blueprint says where it can run.
  std::string vmm;
  std::string processor;
  /// It has a disk alone. Its image is blank, and its descendants are booted.
  bool cold = false;
  /// Its disk holds all that the guest had written, also what was still in the page cache.
  bool flushed = false;
  /// The bytes on its disk, and those of its own pages.
  std::uint64_t disk_used = 0;
  std::uint64_t own_memory = 0;
  /// It is a bake for all who may use its template. Any other is one tenant's alone.
  bool is_shared_bake = false;
  /// For a bake: the edition of its kernel and agent. Empty in catalog 5, whose agent is outdated.
  std::string guest_software;
  /// Its patch and its disk, lowest first. Where a list is empty, that is in its own object.
  std::vector<ListedDelta> memory_deltas;
  std::vector<ListedDelta> disk_deltas;
  /// The data in its image. 0 for a descendant that is still on its template's.
  std::uint64_t image_bytes = 0;

  /// All that it needs in the store, but for layers.
  std::vector<std::string> objects() const {
    std::vector<std::string> names = {id.text, memory.text};
    for (const auto* const list : {&memory_deltas, &disk_deltas})
      for (const ListedDelta& delta : *list) names.push_back(delta.id.text);
    return names;
  }

  Holding holding() const {
    Holding all{(disk_deltas.empty() ? disk_used : 0) + (memory_deltas.empty() ? own_memory : 0)};
    if (image_bytes > 0) all.add({memory.text, image_bytes});
    for (const auto* const list : {&memory_deltas, &disk_deltas})
      for (const ListedDelta& delta : *list) all.add({delta.id.text, delta.bytes});
    return all;
  }
};

}  // namespace unclone::catalog
