// The memory that the host reads and writes from outside. See wire/volumes.h.
#pragma once

#include <span>

#include "base/io/fd.h"
#include "wire/volumes.h"

namespace unclone::agent {

/// It is never freed, and its pages never move.
struct Window {
  static Result<Window> make();

  std::span<char> slot(std::size_t number) const {
    return bytes.subspan(wire::start_of_slot(number), wire::kSlotSize);
  }

  std::span<char> bytes;
  std::vector<std::uint64_t> physical_pages;
  Pipe pin;
  std::uint64_t end_of_memory = 0;
};

}  // namespace unclone::agent
