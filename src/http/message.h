// Requests and responses, with no trace of the HTTP library, which is slow to compile.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/deadline.h"
#include "base/result.h"

struct ssl_ctx_st;

namespace unclone::http {

/// Gives OpenSSL a key, and says whom to trust.
using TlsSetup = std::function<Result<void>(ssl_ctx_st*)>;

struct Header {
  std::string name;
  std::string value;
};
using HeaderList = std::vector<Header>;

/// What a sender was let in for, such as a key that exists.
struct Condition {
  /// Those of one name are checked as one.
  std::string name;
  /// May block.
  std::function<Result<bool>()> holds;
};

struct Request {
  std::string method;
  /// Decoded.
  std::vector<std::string> path;
  std::multimap<std::string, std::string, std::less<>> query;
  /// The names are in lower case.
  std::map<std::string, std::string, std::less<>> headers;
  std::string body;
  /// It came over the Unix socket, from the user that the daemon runs as or from root.
  bool from_owner = false;

  // As they came, for a request that is passed on.
  std::string target;
  HeaderList header_list;
  /// Why `path` and `query` are not whole. Another server may still make sense of the target.
  Result<void> decoded;
  /// The client's IP address. Empty on the Unix socket.
  std::string address;
  bool over_tls = false;

  /// Another node of the fleet has sent it. All of the above is then about the first client.
  bool from_node = false;
  /// How many nodes have passed it on.
  unsigned hops = 0;

  /// Has the connection cut within seconds if the condition ends before the response has.
  std::function<void(Condition)> only_while = [](const Condition& /*any*/) {};
};

std::string percent_encode(std::string_view text);
Result<std::string> percent_decode(std::string_view text, bool plus_is_space);
/// Fills in the path and query from a request's target.
Result<void> parse_target(std::string_view target, Request& request);

/// A body that is made piece by piece, and only as fast as the client takes it.
/// It is dropped as soon as the client has gone.
class Source {
 public:
  /// An empty optional is the end. An error cuts the connection, so that the body cannot pass for
  /// whole.
  using Piece = Result<std::optional<std::string>>;
  using Deliver = std::function<void(Piece)>;

  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  /// Must not block. `deliver` may be called later, on any thread.
  virtual void next(Deliver deliver) = 0;
  virtual Deadline patience() const { return Deadline::never(); }

  /// What is sent when patience has run out. Unless it is the last, the wait for the piece goes on.
  struct Filler {
    std::string data;
    bool last = false;
  };
  /// Without one, the connection is cut.
  virtual std::optional<Filler> filler() { return std::nullopt; }
  /// Whether a cut is a reset, with which the client may lose what it has not yet read.
  virtual bool resets() const { return false; }
};

struct Response;

/// Takes a request's body piece by piece.
class Sink {
 public:
  using Taken = std::function<void(Result<void>)>;

  Sink() = default;
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  /// Must not block. The next piece is read only once `taken` has been called, on any thread.
  virtual void write(std::string piece, bool last, Taken taken) = 0;
  /// May change the response, once all of the body is taken or has failed to be. Must not block.
  virtual void conclude(const Result<void>& /*outcome*/, Response& /*response*/) {}
};

/// A byte stream to another server. Dropping it resets the stream.
class Upstream {
 public:
  static constexpr std::size_t kLargestPiece = std::size_t{64} << 10;

  Upstream() = default;
  Upstream(const Upstream&) = delete;
  Upstream& operator=(const Upstream&) = delete;
  virtual ~Upstream() = default;

  // One of each may be under way. They must not block, and may call back on any thread.
  /// An empty piece is the end of the server's side.
  virtual void receive(std::function<void(Result<std::string>)> deliver) = 0;
  /// `last` ends our side alone.
  virtual void send(std::string piece, bool last, Sink::Taken taken) = 0;

  /// From now on, dropping it closes the stream in the usual way.
  virtual void end_in_order() = 0;
};

/// Has another server answer the request.
struct Relay {
  std::shared_ptr<Upstream> server;
  // These see the headers that are passed on, without those of one connection. They must not block.
  std::function<void(HeaderList&)> edit_request;
  std::function<void(HeaderList&)> edit_response;
  /// For the start of the answer, since the server last took some of the request.
  Milliseconds patience{};
};

struct Response {
  unsigned status = 204;
  std::map<std::string, std::string> headers;
  std::string body;
  std::shared_ptr<Source> source;
  /// The request's body goes here first, and this response is sent if all of it was taken.
  /// Otherwise it becomes a refusal.
  std::shared_ptr<Sink> sink;
  /// With status 101 this response is sent, and the connection becomes a tunnel to the relay's
  /// server. Otherwise the request goes there, and that server's response takes this one's place.
  std::optional<Relay> relay;
};

struct Application {
  /// Whether the request's body is for a Sink or a Relay. Otherwise it is read whole, up to
  /// kLargestBody.
  std::function<bool(const Request&)> streams_body;
  // These two run on a thread of their own, so they may block.
  /// Sees the head before a long body is read, so that strangers cannot fill our memory.
  std::function<Response(const Request&)> vet;
  std::function<Response(const Request&)> handle;
  /// The request may be one that was not understood, or not read to its end.
  std::function<Response(const Request&, const Error&)> refuse;
  /// Hears of every response.
  std::function<void(const Request&, unsigned status, Clock::duration took)> note;
};

inline constexpr std::size_t kLargestBody = std::size_t{1} << 20;

}  // namespace unclone::http
