// Answers one guest's FUSE requests for one mount.
//
// The guest is hostile. It names a file only by a number, or by one name in a folder that it has a
// number for, and the folder decides what those lead to. Nothing here waits for another guest.
#pragma once

#include "volume/attributes.h"
#include "volume/locks.h"
#include "volume/once.h"
#include "volume/request.h"

namespace unclone::volume {

struct Answer {
  /// For the guest's kernel. See wire::ServeVolumes for the next two.
  std::string bytes;
  bool later = false;
  bool has_changed = false;
  /// The request must not be carried out again.
  bool is_final = false;
  bool changes_locks = false;
};

/// One thread at a time may use it.
class Server {
 public:
  /// `stop` ends a search for a file.
  Server(Mount mount, Allowance& allowance, const std::stop_token& stop)
      : mount_(std::move(mount)),
        stop_(stop),
        files_(mount_, allowance, stop),
        locks_(mount_, files_, allowance) {}

  /// Takes over what the guest has had from an earlier server.
  void resume(const std::set<NodeId>& open, const std::vector<LockRecord>& locks);
  /// `is_last` is that of wire::VolumeRequest.
  Answer answer(std::string_view request, bool is_last, const Intent& intent);

  /// Adds to the names for wire::DropVolumeCaches. `number` is that of this mount.
  void prepare_capture(std::uint32_t number, std::vector<wire::CachedName>& names);

  const Mount& mount() const { return mount_; }
  Locks& locks() { return locks_; }

 private:
  struct Call {
    Request request;
    NodeId node = 0;
    bool is_last = false;
    const Intent& intent;
    Answer& answer;

    template <class T>
    Result<void> reply(const T& value);
  };

  Result<void> read_only_call(Call& call);
  Result<void> changing_call(Call& call);

  Folder& folder() const { return *mount_.folder; }
  NodeId to_node(std::uint64_t number) const;
  Result<Fd> find(NodeId id) const { return folder().nodes().open(id, stop_); }
  Result<Place> take_place(Call& call, NodeId parent) const;
  Result<const Fd*> use_for_change(Call& call);

  Result<void> look_up(Call& call);
  Result<void> get_attributes(Call& call);
  Result<void> set_attributes(Call& call);
  Result<void> access(Call& call) const;
  Result<void> read_link(Call& call) const;
  Result<void> list(Call& call);
  Result<void> tell_space(Call& call) const;
  Result<void> make(Call& call, mode_t mode);
  Result<void> link(Call& call);
  Result<void> remove(Call& call) const;
  Result<void> rename(Call& call, std::uint64_t new_parent, unsigned flags);
  Result<void> create(Call& call);
  Result<void> open(Call& call);
  Result<void> finish_open(Call& call, NodeId id, std::uint32_t flags);
  Result<void> read(Call& call);
  Result<void> write(Call& call);
  Result<void> allocate(Call& call);
  Result<void> sync(Call& call);
  Result<void> lock(Call& call);
  Result<void> close(Call& call);

  const Mount mount_;
  const std::stop_token stop_;
  OpenFiles files_;
  Locks locks_;
  Attributes attributes_;
  /// Who was told to look a name up again, and for which file.
  std::set<std::pair<std::uint32_t, NodeId>> sent_back_;
  /// In a rollback the VM that this one replaces has the locks for a moment longer.
  const Deadline patience_for_locks_ = 5s;
};

}  // namespace unclone::volume
