// One end of an HTTP/2 connection, by nghttp2. Its peer may send only as much as has been passed
// on.
#pragma once

#include <map>
#include <memory>

#include "http/message.h"

struct nghttp2_session;

namespace unclone::intercept {

class Http2Session {
 public:
  enum class Side : std::uint8_t { server, client };
  using StreamId = std::int32_t;

  /// What is still to be sent on a stream. It must last until the stream has closed.
  struct Outflow {
    std::string data;
    http::HeaderList trailers;
    bool ended = false;
  };

  struct Listener {
    /// Headers or trailers, with the pseudo-headers among them.
    std::function<void(StreamId, http::HeaderList, bool ends)> on_headers;
    /// The peer may send as much again after `credit`.
    std::function<void(StreamId, std::string_view, bool ends)> on_data;
    /// That much of the stream's outflow has left.
    std::function<void(StreamId, std::size_t)> on_sent;
    std::function<void(StreamId, std::uint32_t error)> on_close;
    std::function<void()> on_goaway;
  };

  static constexpr std::uint32_t kMostStreams = 128;

  static Result<std::unique_ptr<Http2Session>> open(Side side, Listener listener);
  Http2Session(const Http2Session&) = delete;
  Http2Session& operator=(const Http2Session&) = delete;
  ~Http2Session();

  /// Takes all of `input`.
  void receive(std::string& input);
  /// Appends all that the peer's windows allow. Returns whether there was any.
  bool send(std::string& output);
  bool is_over() const;

  // With a null `body`, the headers are the whole message.
  /// Not positive if no stream can be opened.
  StreamId request(const http::HeaderList& headers, Outflow* body);
  void respond(StreamId id, const http::HeaderList& headers, Outflow* body);
  void inform(StreamId id, const http::HeaderList& headers);
  /// Its outflow has changed.
  void wake(StreamId id);
  void credit(StreamId id, std::size_t bytes);
  void reset(StreamId id, std::uint32_t error);
  void go_away();

 private:
  friend struct Http2Callbacks;
  explicit Http2Session(Listener listener) : listener_(std::move(listener)) {}

  Listener listener_;
  nghttp2_session* session_ = nullptr;
  bool is_broken_ = false;
  /// The block that is coming in.
  http::HeaderList headers_;
  std::size_t headers_size_ = 0;
};

}  // namespace unclone::intercept
