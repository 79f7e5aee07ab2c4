// The piece of a guest's memory in which it puts its requests, and finds the answers.
//
// The guest says where it lies. If it lies, it gets its answers in some other part of its own
// memory. It can change a request at any time, so each is copied before it is looked at.
#pragma once

#include <functional>
#include <span>

#include "base/result.h"
#include "wire/volumes.h"

namespace unclone::volume {

/// By offsets in the guest's memory file.
struct GuestMemory {
  std::uint64_t size = 0;
  std::function<Result<void>(std::uint64_t offset, std::span<char> buffer)> read;
  std::function<Result<void>(std::uint64_t offset, std::string_view bytes)> write;
};

class Window {
 public:
  static Result<Window> of(GuestMemory memory, const wire::VolumesAttached& attached);

  Result<std::string> read(std::size_t start, std::size_t size) const;
  Result<void> write(std::size_t start, std::string_view bytes) const;

 private:
  /// Calls `copy` with the offset in memory, the offset in the range and the size of each run.
  template <class Copy>
  Result<void> for_each_run(std::size_t start, std::size_t size, const Copy& copy) const;

  GuestMemory memory_;
  std::vector<std::uint64_t> pages_;
};

}  // namespace unclone::volume
