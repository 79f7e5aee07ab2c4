// Reading what another process controls: its memory and its files.
#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <string>

namespace unclone::inspect {

/// That many bytes of a process's memory or of a file, or nothing if any cannot be read.
using MemoryReader =
    std::function<std::optional<std::string>(std::uint64_t address, std::uint64_t size)>;

/// The value at that offset, or zeros if the bytes end before it does.
template <class Value>
Value value_in(std::string_view bytes, std::size_t offset) {
  Value value{};
  if (offset <= bytes.size() && sizeof value <= bytes.size() - offset)
    std::memcpy(&value, &bytes[offset], sizeof value);
  return value;
}

template <class Value>
std::optional<Value> read_value(const MemoryReader& read, std::uint64_t address) {
  const std::optional<std::string> bytes = read(address, sizeof(Value));
  if (!bytes) return std::nullopt;
  return value_in<Value>(*bytes, 0);
}

}  // namespace unclone::inspect
