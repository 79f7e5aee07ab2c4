// What a server sends on a WebSocket without extensions (RFC 6455), on its way through a mask.
#pragma once

#include "base/result.h"
#include "intercept/echo_mask.h"

namespace unclone::intercept {

/// A copy may span frames, and a frame may be of any size. So messages are cut into new frames.
class MaskedFrames {
 public:
  explicit MaskedFrames(const EchoMask& mask) : mask_(&mask), message_(mask) {}

  /// Removes from `input` what it has used.
  Result<void> feed(std::string& input, std::string& out);

 private:
  Result<bool> start_frame(std::string_view& input, std::string& out);
  void pass_on(std::string_view piece, std::string& out);

  const EchoMask* mask_;
  MaskedStream message_;
  /// For the next frame that goes out: the message's kind for its first, and then 0.
  std::uint8_t opcode_ = 0;
  /// Of the frame that is coming in.
  std::uint64_t left_ = 0;
  bool is_final_ = false;
};

}  // namespace unclone::intercept
