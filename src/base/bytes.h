// Views between text and the unsigned bytes that C libraries take.
#pragma once

#include <string>
#include <string_view>

namespace unclone {

inline const unsigned char* as_unsigned(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

inline unsigned char* as_writable(std::string& bytes) {
  return reinterpret_cast<unsigned char*>(bytes.data());
}

/// The bytes of a plain value, as they lie in memory.
template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace unclone
