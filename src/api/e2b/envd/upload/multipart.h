// Reads multipart/form-data (RFC 7578) from a client as it arrives, and keeps little of it.
#pragma once

#include <optional>

#include "base/result.h"

namespace unclone::api::envd {

/// In lower case, and without its parameters.
std::string media_type(std::string_view content_type);

struct PartHead {
  std::string field;
  /// Empty if it has none.
  std::string file_name;
};

/// Some of a part's content.
struct Slice {
  /// With the first slice of a part.
  std::optional<PartHead> head;
  std::string data;
  bool last = false;
};

class Multipart {
 public:
  /// For a part's head, and for what stands before the first part or after the last.
  static constexpr std::size_t kLongestHead = std::size_t{16} << 10;

  static Result<Multipart> create(std::string_view content_type);

  /// To be called only when `next` has nothing.
  void feed(std::string_view bytes) { buffer_ += bytes; }
  /// Empty when it needs more.
  Result<std::optional<Slice>> next();
  /// Whether the closing boundary has come.
  bool whole() const { return state_ == State::epilogue; }

 private:
  enum class State : std::uint8_t { preamble, head, content, epilogue };

  explicit Multipart(std::string_view boundary) : delimiter_("\r\n--" + std::string(boundary)) {}

  Result<void> skip_preamble();
  Result<void> read_head();
  Result<Slice> read_content();

  std::string delimiter_;
  /// The first boundary has no line before it.
  std::string buffer_ = "\r\n";
  State state_ = State::preamble;
  std::size_t preamble_size_ = 0;
  std::optional<PartHead> head_;
};

}  // namespace unclone::api::envd
