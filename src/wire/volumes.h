// The calls that carry a guest's requests to its volumes.
//
// A volume is a FUSE mount. The agent only relays: it reads each of the kernel's requests into a
// slot of the window, a piece of the guest's memory, and the host reads it there and writes the
// answer behind it. So no file's data passes through the channel, where each copy is dear.
//
//   window: notebook, slot, slot, ...          slot: note, request, answer
//
// The host remembers nothing that it needs. What its successor must know, it writes in the notes.
#pragma once

#include "wire/lifecycle.h"

namespace unclone::wire {

/// Of one read or write.
inline constexpr std::size_t kMostVolumeData = std::size_t{1} << 20;
inline constexpr std::size_t kMostOpenNodes = 4096;

inline constexpr std::size_t kWindowPage = 4096;
inline constexpr std::size_t kNotebookSize = 16 * kWindowPage;
inline constexpr std::size_t kVolumeSlots = 3;
inline constexpr std::size_t kSlotSize = kMostVolumeData + (4 * kWindowPage);
/// The agent clears it for each new request.
inline constexpr std::size_t kSlotNoteSize = 64;
inline constexpr std::size_t kWindowSize = kNotebookSize + (kVolumeSlots * kSlotSize);

constexpr std::size_t start_of_slot(std::size_t slot) {
  return kNotebookSize + (slot * kSlotSize);
}

/// Counted from the start of the slot.
constexpr std::size_t start_of_answer(std::size_t request_size) {
  return kSlotNoteSize + ((request_size + 63) / 64 * 64);
}

struct VolumeMount {
  /// Stands for the folder, and says nothing of it.
  std::string key;
  std::string path;
  bool read_only = false;

  bool operator==(const VolumeMount&) const = default;
};

struct OpenNode {
  /// Here and below, a position in AttachVolumes::mounts.
  std::uint32_t mount = 0;
  std::uint64_t node = 0;
};

struct VolumesAttached {
  /// The physical page number of each page of the window.
  std::vector<std::uint64_t> window;
  /// At most kMostOpenNodes of the files that are open.
  std::vector<OpenNode> open;
  /// The physical address after the last byte of memory.
  std::uint64_t end_of_memory = 0;
};

/// The mounts that the guest has and that are not in the list are taken away. So are all of them,
/// by a Renewal in a conversation that had no such call.
struct AttachVolumes {
  static constexpr Kind kKind = Kind::attach_volumes;
  using Reply = VolumesAttached;

  /// None lies in another.
  std::vector<VolumeMount> mounts;
};

/// Puts the new mounts at their paths. Requests must be served meanwhile.
struct PlaceVolumes {
  static constexpr Kind kKind = Kind::place_volumes;
  using Reply = Done;
};

struct VolumeRequest {
  std::uint32_t mount = 0;
  std::uint32_t size = 0;
  /// For a release: the file is open no more.
  bool is_last = false;
};

/// Ends the request that a slot holds, and is answered when the slot holds the next.
struct ServeVolumes {
  static constexpr Kind kKind = Kind::serve_volumes;
  using Reply = VolumeRequest;

  std::uint32_t slot = 0;
  /// Of the answer. With none, a request that an earlier host has left is offered again.
  std::uint32_t size = 0;
  /// There is no answer yet: the agent is to ask again, unless the caller is interrupted.
  bool later = false;
  /// The kernel must first forget the attributes of the request's file.
  bool has_changed = false;
};

struct CachedName {
  std::uint32_t mount = 0;
  std::uint64_t parent = 0;
  std::string name;
};

inline constexpr std::size_t kMostCachedNames = 3000;

/// Writes back and drops all that the guest's kernel has cached of its volumes.
struct DropVolumeCaches {
  static constexpr Kind kKind = Kind::drop_volume_caches;
  using Reply = Done;

  /// Comes after a Quiesce, and like it is answered when the agent has fallen silent.
  bool settle = false;
  /// The kernel keeps the names that are in use. It is to ask about these again.
  std::vector<CachedName> names;
};

constexpr bool concerns_volumes(Kind kind) {
  return kind == Kind::attach_volumes || kind == Kind::place_volumes ||
         kind == Kind::serve_volumes || kind == Kind::drop_volume_caches;
}

}  // namespace unclone::wire
