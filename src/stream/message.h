// What the server of a streamed file, or of a disk, and its users tell each other.
#pragma once

#include <string>
#include <string_view>

#include "base/io/fd.h"
#include "stream/status.h"

namespace unclone::stream {

inline constexpr const char* kStatusAttribute = "user.unclone.status";
inline constexpr std::size_t kLongestMessage = 4096;

/// The server sends its mount with the file's name, or an error with no descriptor. The answer to
/// a mount is a descriptor of the file.
struct Message {
  std::string text;
  Fd descriptor;
};

Result<void> send_message(const Fd& socket, std::string_view text, const Fd& descriptor = {});
/// Does not wait.
Result<Message> take_message(const Fd& socket);

std::string encode(const Error& error);
Error decode_error(std::string_view text);
std::string encode(const Status& status);
Result<Status> decode_status(std::string_view text);

}  // namespace unclone::stream
