// The binary form of plain structs, used between host and agent and in stored manifests.
//
// A number is a varint. A string is a length and bytes. A list is a count and elements. A struct is
// a length and its fields in order: a reader skips fields that it does not know, and leaves at
// their defaults those that are missing. So a struct may gain fields at its end, and only there.
//
// Decoding distrusts its input: it reads nothing out of bounds, and lists have a limit.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <boost/pfr/core.hpp>

#include "base/result.h"
#include "base/secret.h"

namespace unclone::wire {

template <class T>
concept Struct = std::is_class_v<T> && std::is_aggregate_v<T>;

/// Keeps the position of a field that is no more, and was always stored as empty or zero.
enum class Retired : std::uint8_t {};

class Encoder {
 public:
  std::string take() { return std::move(bytes_); }

  void put(std::string_view text);
  void put(const std::string& text) { put(std::string_view(text)); }
  void put(const Secret& secret) { put(secret.reveal()); }

  template <class T>
    requires std::integral<T> || std::is_enum_v<T>
  void put(T number) {
    put_varint(static_cast<std::uint64_t>(number));
  }

  template <class T>
  void put(const std::optional<T>& maybe) {
    put(maybe.has_value());
    if (maybe) put(*maybe);
  }

  template <class T>
  void put(const std::vector<T>& list) {
    put(list.size());
    for (const T& element : list) put(element);
  }

  template <Struct T>
  void put(const T& value) {
    const std::size_t start = bytes_.size();
    boost::pfr::for_each_field(value, [&](const auto& field) { this->put(field); });
    put_length_before(start);
  }

 private:
  void put_varint(std::uint64_t number);
  void put_length_before(std::size_t start);

  std::string bytes_;
};

/// Each `get` returns false if the input is malformed.
class Decoder {
 public:
  /// `elements_left` is shared by all the lists in the input, and counted down.
  Decoder(std::string_view bytes, std::size_t& elements_left)
      : rest_(bytes), elements_left_(&elements_left) {}

  bool at_end() const { return rest_.empty(); }

  bool get(std::string_view& text);
  bool get(std::string& text);
  bool get(Secret& secret);

  template <std::integral T>
  bool get(T& number) {
    std::uint64_t raw = 0;
    if (!get_varint(raw)) return false;
    number = static_cast<T>(raw);
    return static_cast<std::uint64_t>(number) == raw;
  }

  /// The value may be one that this version has no name for.
  template <class T>
    requires std::is_enum_v<T>
  bool get(T& choice) {
    std::underlying_type_t<T> number{};
    if (!get(number)) return false;
    choice = static_cast<T>(number);
    return true;
  }

  template <class T>
  bool get(std::optional<T>& maybe) {
    bool present = false;
    if (!get(present)) return false;
    maybe.reset();
    return !present || get(maybe.emplace());
  }

  template <class T>
  bool get(std::vector<T>& list) {
    std::size_t count = 0;
    // An element takes at least a byte.
    if (!get(count) || count > std::min(rest_.size(), *elements_left_)) return false;
    *elements_left_ -= count;
    list.clear();
    while (list.size() < count) {
      if (!get(list.emplace_back())) return false;
    }
    return true;
  }

  template <Struct T>
  bool get(T& value) {
    std::string_view body;
    if (!get(body)) return false;
    Decoder fields(body, *elements_left_);
    bool well_formed = true;
    boost::pfr::for_each_field(value, [&](auto& field) {
      well_formed = well_formed && (fields.at_end() || fields.get(field));
    });
    return well_formed;
  }

 private:
  bool get_varint(std::uint64_t& number);

  std::string_view rest_;
  std::size_t* elements_left_;
};

template <class T>
std::string encode(const T& value) {
  Encoder encoder;
  encoder.put(value);
  return encoder.take();
}

template <class T>
Result<T> decode(std::string_view bytes, std::size_t most_elements = SIZE_MAX) {
  T value{};
  Decoder decoder(bytes, most_elements);
  if (!decoder.get(value) || !decoder.at_end()) return fail(Fault::damaged, "malformed data");
  return value;
}

}  // namespace unclone::wire
