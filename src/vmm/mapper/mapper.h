// The mapper is a thread of ours in a VMM, for what can be done only from inside its address space.
//
// It holds a userfaultfd through which writes are tracked, moves the guest to another image, and
// gives QEMU zeros where that punches a hole in its image. It listens in the VM's folder, so any
// later daemon reaches it. It is as little to be trusted as the VMM.
#pragma once

#include "base/process/child.h"
#include "vmm/guest_memory.h"
#include "vmm/verified_image.h"

namespace unclone::vmm::mapper {

inline constexpr const char* kSocketName = "mapper.sock";

class Mapper {
 public:
  /// Returns once the mapper has finished all that it was asked before, by anyone. Nothing if the
  /// VMM has no mapper that this version can talk to. The VMM must not be stopped.
  static Result<std::optional<Mapper>> connect(const Path& folder, const Child& vmm);

  /// Until it knows this, QEMU cannot free memory.
  Result<void> describe(const GuestMemory& memory) &&;
  /// The guest must be paused. After a failure the VMM has its old image, or has been killed.
  Result<void> remap(const GuestMemory& memory, const VerifiedImage& image) &&;

 private:
  Mapper(Fd connection, const Child& vmm) : connection_(std::move(connection)), vmm_(&vmm) {}

  Result<void> ask(const GuestMemory& memory, const Fd& image);

  Fd connection_;
  const Child* vmm_;
};

/// A copy of the one that the VMM's mapper has made.
Result<Fd> take_userfaultfd(const Child& vmm);

}  // namespace unclone::vmm::mapper
