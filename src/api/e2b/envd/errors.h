// Errors in the forms that E2B's SDKs tell apart.
#pragma once

#include "http/message.h"

namespace unclone::api::envd {

/// How a route is spoken to.
enum class Style : std::uint8_t {
  /// The Connect protocol, with one answer or a stream of them.
  unary,
  stream,
  plain,
  /// Plain, with a body of any size.
  upload,
};

struct Refusal {
  unsigned status = 500;
  /// One of the Connect protocol's.
  std::string_view code;
  std::string message;
};

Refusal refusal_of(const Error& error);
/// For a sandbox that is paused or gone.
Refusal not_running(const Error& cause);
http::Response refuse(const Refusal& refusal, Style style);
/// The last envelope of a stream that has failed.
std::string error_envelope(const Refusal& refusal);

}  // namespace unclone::api::envd
