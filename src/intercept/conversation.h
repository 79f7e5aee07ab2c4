// What passes between a guest and a server on one connection, as bytes in and bytes out.
//
// Neither side is trusted. Nothing here touches a socket, and each conversation holds a bounded
// amount however much arrives, if its caller stops reading while the wires are full.
#pragma once

#include <memory>
#include <optional>

#include "http/message.h"
#include "intercept/echo_mask.h"

namespace unclone::intercept {

struct Wires {
  /// While an output is larger, nothing more is read for it.
  static constexpr std::size_t kFull = std::size_t{256} << 10;

  std::string from_guest;
  std::string to_guest;
  std::string from_server;
  std::string to_server;
  bool guest_ended = false;
  bool server_ended = false;
  /// The guest is to get an end after `to_guest`, and may go on sending.
  bool is_half_closed = false;
  /// In HTTP/2 a side's own frames are answered, and each stream has an end of its own.
  bool is_multiplexed = false;
};

struct RequestHead {
  std::string method;
  /// Each way in which the request names its server.
  std::vector<std::string> authorities;
  /// The path and the query.
  std::string target;
  http::HeaderList headers;
};

/// An answer that the guest gets in place of the server's.
struct Refusal {
  unsigned status = 403;
  std::string reason;

  http::HeaderList headers() const;
  std::string body() const;
};

struct Supervisor {
  /// May change the request, and may block.
  std::function<std::optional<Refusal>(RequestHead&)> admit;
  /// Hears why an answer was withheld or cut.
  std::function<void(const std::string&)> tell;
  /// It may grow with each request.
  const EchoMask* mask = nullptr;
};

class Conversation {
 public:
  Conversation() = default;
  Conversation(const Conversation&) = delete;
  Conversation& operator=(const Conversation&) = delete;
  virtual ~Conversation() = default;

  /// Uses what it can of the inputs. Returns whether all that is to be said is in the outputs.
  /// After a failure the connection must be reset.
  virtual Result<bool> advance(Wires& wires) = 0;
};

/// Passes on the bytes as they are. Returns as `advance` does.
bool pass_through(Wires& wires);

std::unique_ptr<Conversation> make_http1(Supervisor supervisor);
Result<std::unique_ptr<Conversation>> make_http2(Supervisor supervisor);

}  // namespace unclone::intercept
