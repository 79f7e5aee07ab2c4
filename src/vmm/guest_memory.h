// A guest's memory, reached from outside the VMM that maps it.
#pragma once

#include <sys/types.h>

#include "base/io/pages.h"
#include "delta/stack.h"

namespace unclone::vmm {

class GuestMemory {
 public:
  /// `regions` are addresses in the VMM's process, and follow each other in the memory file.
  GuestMemory(pid_t vmm, std::vector<Extent> regions) : vmm_(vmm), regions_(std::move(regions)) {}
  /// For a VMM that maps the whole file in one piece, and never maps zeros over its start.
  static Result<GuestMemory> find(pid_t vmm, std::uint64_t size);

  pid_t vmm() const { return vmm_; }
  const std::vector<Extent>& regions() const { return regions_; }
  /// The addresses of the separate mappings that the regions now consist of.
  Result<std::vector<Extent>> mappings() const;
  /// Where the VMM has mapped zeros over the file.
  Result<std::vector<Extent>> zeroed() const;

  /// A page that was written is no longer backed by the file, which the kernel's page map shows.
  /// Where the VMM has mapped zeros over the file, the pages of `image_data` have changed as well.
  Result<std::vector<Extent>> changed(std::span<const Extent> image_data = {}) const;
  Result<std::vector<Extent>> touched() const;

  Result<Pages> read(std::vector<Extent> extents) const;
  Result<void> write(const Pages& pages) const;
  Result<void> write(const delta::Stack& patch) const;
  Result<void> write(std::uint64_t offset, std::string_view bytes) const;

  using Lister = std::function<Result<std::vector<Extent>>(Extent region)>;
  /// Turns what `list` gives for each region into offsets in the file.
  Result<std::vector<Extent>> in_each_region(const Lister& list) const;
  Result<std::vector<Extent>> addresses_of(std::span<const Extent> extents) const;

 private:
  pid_t vmm_;
  std::vector<Extent> regions_;
};

/// The memory of a process that no file backs, resident or swapped out, and its page tables.
Result<std::uint64_t> anonymous_memory(pid_t pid);

}  // namespace unclone::vmm
