// The files of a served disk, in a folder of their own within the VM's.
//
//   dl_...   a delta, by its ID. One that is sealed is a hard link, so it lasts while any VM has
//   it. list     "UNCLONE disk 1", and then the IDs, lowest first, each on a line
//
// The list names the next top before the server has it, so a seal need not change the list. Only
// the server knows which is the top. That does not matter to a recovery, as the next one is empty.
#pragma once

#include "delta/stack.h"

namespace unclone::disk {

using SharedDelta = std::shared_ptr<const delta::Delta>;

Result<std::vector<DeltaId>> parse_list(std::string_view text);

struct DeltaFolder {
  static Path in(const Path& vm_folder) { return vm_folder / "deltas"; }

  Path file_of(const DeltaId& id) const { return path / id.text; }
  Result<DeltaId> make_top(std::uint64_t size) const;
  /// Links to it, or if that cannot be done copies it. Returns the one that is in the folder.
  Result<SharedDelta> bring_in(const SharedDelta& delta) const;
  /// One whose map is whole, and that nothing writes to. Others can link to it.
  Result<SharedDelta> share(const DeltaId& id) const;
  /// One that may be, or may have been, a top. It is good for as long as nothing writes to it.
  Result<delta::Delta> read_unsealed(const DeltaId& id) const;

  Result<std::vector<DeltaId>> read_list() const;
  Result<void> draft_list(std::span<const DeltaId> list) const;
  /// Durably, with the names of the files. Their content must be durable already.
  Result<void> publish_list() const;
  void remove_all_but(std::span<const DeltaId> list) const;

  Path path;
  /// Where this process keeps its own links.
  Path work;
};

}  // namespace unclone::disk
