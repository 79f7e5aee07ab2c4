// The frames of a stream in the Connect protocol: a byte of flags, a length, and a message.
#pragma once

#include "base/result.h"

namespace unclone::api::envd {

enum class Flags : std::uint8_t { message = 0, end_of_stream = 2 };

std::string envelope(std::string_view message, Flags flags = Flags::message);

/// The message in a client's body, which must be one envelope and no more.
Result<std::string_view> open_envelope(std::string_view body);

}  // namespace unclone::api::envd
