// Random bytes from the kernel. Nothing is buffered, so nothing can be cloned.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace unclone {

void fill_random(std::span<char> buffer);
std::string random_bytes(std::size_t count);
std::uint64_t random_number();

/// Sixteen random bytes as a version 4 UUID.
std::string to_uuid(std::string bytes);

}  // namespace unclone
