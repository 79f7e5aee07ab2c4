// One volume, as a connection to the kernel's FUSE.
#pragma once

#include <linux/fuse.h>

#include <map>
#include <span>

#include "base/io/fd.h"
#include "wire/volumes.h"

namespace unclone::agent {

class VolumeMount {
 public:
  /// It is nowhere in the tree yet.
  static Result<VolumeMount> make(wire::VolumeMount wanted);

  // These three wait for requests to be answered, so the relay's own thread must not call them.
  Result<void> place() const;
  Result<void> drop_caches(std::span<const std::uint64_t> open) const;
  void expire(const wire::CachedName& name) const;

  /// Every call on it fails from now on. Unless one of `next` needs its place, so do writes there,
  /// which would go to the sandbox's own disk unnoticed.
  void take_away(std::span<const wire::VolumeMount> next) const;

  /// Whether the host has to see the request. If not, it has been dealt with.
  bool sift(const fuse_in_header& request, bool& is_last);
  /// `answer` is the host's.
  void deliver(const fuse_in_header& request, std::string_view answer, bool has_changed);
  void answer_with(const fuse_in_header& request, int error_number) const;
  std::vector<std::uint64_t> open_nodes() const;

  wire::VolumeMount wanted;
  Fd device;
  bool is_placed = false;
  /// Root in the guest can end the connection.
  bool has_ended = false;

 private:
  struct OpenFile {
    std::size_t count = 0;
    bool was_locked = false;
  };

  void send(std::string_view message) const;
  /// Its attributes, and its pages too if `with_pages`, which may wait.
  void invalidate(std::uint64_t node, bool with_pages) const;
  bool note_closed(std::uint64_t node);

  Fd root_;
  std::map<std::uint64_t, OpenFile> open_;
};

}  // namespace unclone::agent
