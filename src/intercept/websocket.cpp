#include "intercept/websocket.h"

#include <algorithm>
#include <utility>

#include "base/bytes.h"

namespace unclone::intercept {
namespace {

constexpr unsigned kFinalBit = 0x80;
constexpr unsigned kExtensionBits = 0x70;
constexpr unsigned kControlBit = 0x08;
constexpr unsigned kOpcodeBits = 0x0f;
/// In place of a length, these say that it follows in 2 bytes, or in 8.
constexpr unsigned kShortLength = 126;
constexpr unsigned kLongLength = 127;

std::size_t bytes_of_length(std::uint64_t code) {
  if (code < kShortLength) return 0;
  return code == kShortLength ? 2 : 8;
}

void put_frame(unsigned first, std::string_view payload, std::string& out) {
  const std::uint64_t size = payload.size();
  const std::uint64_t code =
      size > UINT16_MAX ? kLongLength : std::min<std::uint64_t>(size, kShortLength);
  out += static_cast<char>(first);
  out += static_cast<char>(code);
  for (std::size_t byte = bytes_of_length(code); byte-- > 0;)
    out += static_cast<char>(size >> (8 * byte));
  out += payload;
}

}  // namespace

Result<void> MaskedFrames::feed(std::string& input, std::string& out) {
  std::string_view rest = input;
  while (!rest.empty()) {
    if (left_ == 0) {
      if (!TRY(start_frame(rest, out))) break;
      continue;
    }
    const std::string_view piece = rest.substr(0, left_);
    rest.remove_prefix(piece.size());
    left_ -= piece.size();
    pass_on(piece, out);
  }
  input.erase(0, input.size() - rest.size());
  return {};
}

/// False if more must arrive first.
Result<bool> MaskedFrames::start_frame(std::string_view& input, std::string& out) {
  if (input.size() < 2) return false;
  const unsigned first = as_unsigned(input)[0];
  const unsigned code = as_unsigned(input)[1];
  const bool is_control = (first & kControlBit) != 0;
  if ((first & kExtensionBits) != 0 || code > kLongLength || (is_control && code >= kShortLength))
    return fail(Fault::denied, "it sent a WebSocket frame that cannot be searched for the key");
  const std::size_t head = 2 + bytes_of_length(code);
  if (input.size() < head + (is_control ? code : 0)) return false;
  std::uint64_t size = code < kShortLength ? code : 0;
  for (const unsigned char byte : input.substr(2, head - 2)) size = (size << 8) | byte;
  input.remove_prefix(head);
  if (is_control) {
    std::string payload(input.substr(0, size));
    input.remove_prefix(size);
    mask_->apply(payload);
    put_frame(first, payload, out);
    return true;
  }
  if ((first & kOpcodeBits) != 0) opcode_ = first & kOpcodeBits;
  is_final_ = (first & kFinalBit) != 0;
  left_ = size;
  if (size == 0) pass_on({}, out);
  return true;
}

void MaskedFrames::pass_on(std::string_view piece, std::string& out) {
  const bool ends = is_final_ && left_ == 0;
  std::string payload;
  message_.feed(piece, ends, payload);
  if (ends || !payload.empty())
    put_frame((ends ? kFinalBit : 0) | std::exchange(opcode_, 0), payload, out);
}

}  // namespace unclone::intercept
