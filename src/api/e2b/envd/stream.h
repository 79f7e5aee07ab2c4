// A server stream of the Connect protocol.
#pragma once

#include "api/e2b/envd/call.h"

namespace unclone::api::envd {

/// How a client wants a stream kept. It is read before anything is started.
struct Pace {
  static Result<Pace> of(const Call& call);

  Milliseconds keepalive{};
  Deadline end;
};

/// Passes on the envelopes that `events` gives, and `keepalive` while it gives none. The last
/// envelope tells of its end or error, or that the time is up. If the VM has gone the connection is
/// cut instead, which makes the SDKs ask what has become of the sandbox.
Response stream_response(const Call& call, const Pace& pace, std::shared_ptr<http::Source> events,
                         std::string_view keepalive);

}  // namespace unclone::api::envd
