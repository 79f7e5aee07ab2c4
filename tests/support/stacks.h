// Deltas, as tests make and compare them.
#pragma once

#include "delta/stack.h"
#include "support/testing.h"

namespace unclone {

/// All of it, with zeros where it holds nothing.
inline std::string content_of(const delta::Stack& stack) {
  std::string whole(stack.size(), '\0');
  must(stack.for_each(stack.held(), [&](std::uint64_t offset, std::string_view bytes) {
    bytes.copy(&whole[offset], bytes.size());
    return Result<void>();
  }));
  return whole;
}

}  // namespace unclone
