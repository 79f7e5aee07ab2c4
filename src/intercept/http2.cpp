// HTTP/2: each of the guest's streams is joined to one of the server's.
#include <nghttp2/nghttp2.h>

#include <algorithm>

#include "http/headers.h"
#include "intercept/conversation.h"
#include "intercept/http2_session.h"
#include "intercept/masked_body.h"

namespace unclone::intercept {
namespace {

using StreamId = Http2Session::StreamId;

std::string value_of(const http::HeaderList& headers, std::string_view name) {
  const std::vector<std::string_view> values = http::values_of(headers, name);
  return std::string(values.empty() ? "" : values.front());
}

class Http2 final : public Conversation {
 public:
  explicit Http2(Supervisor supervisor) : supervisor_(std::move(supervisor)) {}

  Result<void> open() {
    guest_ = TRY(Http2Session::open(
        Http2Session::Side::server,
        {std::bind_front(&Http2::on_request, this), std::bind_front(&Http2::on_upload, this),
         [this](StreamId id, std::size_t sent) { credit_server(*by_guest_.at(id), sent); },
         [this](StreamId id, std::uint32_t /*error*/) { on_guest_close(id); }, [] {}}));
    server_ = TRY(Http2Session::open(
        Http2Session::Side::client,
        {std::bind_front(&Http2::on_response, this), std::bind_front(&Http2::on_download, this),
         [this](StreamId id, std::size_t sent) {
           guest_->credit(by_server_.at(id)->guest_id, sent);
         },
         std::bind_front(&Http2::on_server_close, this), [this] { guest_->go_away(); }}));
    return {};
  }

  Result<bool> advance(Wires& wires) override {
    wires.is_multiplexed = true;
    guest_->receive(wires.from_guest);
    if (!is_server_gone_) server_->receive(wires.from_server);
    wires.from_server.clear();
    // What leaves on one side earns the other credit.
    for (bool moved = true; moved;) {
      if (!is_server_gone_ && (wires.server_ended || server_->is_over())) note_server_gone();
      moved = guest_->send(wires.to_guest);
      if (!is_server_gone_ && server_->send(wires.to_server)) moved = true;
    }
    return wires.guest_ended || guest_->is_over();
  }

 private:
  struct Stream {
    StreamId guest_id = 0;
    /// 0 if the server has no such stream, or no longer.
    StreamId server_id = 0;
    Http2Session::Outflow up;
    Http2Session::Outflow down;
    /// Null until the answer has begun.
    std::unique_ptr<MaskedBody> body;
    /// What the server has sent, and has had no credit for.
    std::size_t owed = 0;
    /// The guest gets nothing more of the server's.
    bool is_cut = false;
    bool is_grpc = false;
  };
  using Streams = std::map<StreamId, std::shared_ptr<Stream>>;

  static Stream* find(const Streams& streams, StreamId id) {
    const auto found = streams.find(id);
    return found == streams.end() ? nullptr : found->second.get();
  }

  void on_request(StreamId id, http::HeaderList headers, bool ends) {
    if (Stream* const known = find(by_guest_, id)) {
      known->up.trailers = std::move(headers);
      return on_upload(id, {}, ends);
    }
    // Streams that the guest has reset may still wait for a slow server.
    if (is_server_gone_ || by_server_.size() >= 2 * std::size_t{Http2Session::kMostStreams})
      return guest_->reset(id, NGHTTP2_REFUSED_STREAM);
    const auto stream = by_guest_[id] = std::make_shared<Stream>();
    stream->guest_id = id;
    stream->up.ended = ends;
    RequestHead head{value_of(headers, ":method"), {}, value_of(headers, ":path")};
    http::HeaderList sent;
    for (http::Header& header : headers) {
      if (header.name == ":authority" || header.name == "host")
        head.authorities.push_back(header.value);
      (header.name.starts_with(':') ? sent : head.headers).push_back(std::move(header));
    }
    stream->is_grpc = value_of(head.headers, "content-type").starts_with("application/grpc");
    if (const std::optional<Refusal> refusal = supervisor_.admit(head))
      return refuse(*stream, *refusal);
    if (!head.target.empty()) http::set_header(sent, ":path", head.target);
    std::ranges::move(head.headers, std::back_inserter(sent));
    stream->server_id = std::max(server_->request(sent, ends ? nullptr : &stream->up), 0);
    if (stream->server_id == 0) return guest_->reset(id, NGHTTP2_REFUSED_STREAM);
    by_server_[stream->server_id] = stream;
  }

  void refuse(Stream& stream, const Refusal& refusal) {
    stream.is_cut = stream.down.ended = true;
    if (stream.is_grpc) {
      // UNAVAILABLE, or PERMISSION_DENIED.
      return guest_->respond(stream.guest_id,
                             {{":status", "200"},
                              {"content-type", "application/grpc"},
                              {"grpc-status", refusal.status >= 500 ? "14" : "7"},
                              {"grpc-message", http::percent_encode("Unclone: " + refusal.reason)}},
                             nullptr);
    }
    http::HeaderList headers = refusal.headers();
    headers.insert(headers.begin(), {":status", std::to_string(refusal.status)});
    stream.down.data = refusal.body();
    guest_->respond(stream.guest_id, headers, &stream.down);
    // Its server cannot be reached on this connection, but may be on another.
    if (refusal.status >= 500 || refusal.status == 421) guest_->go_away();
  }

  void on_upload(StreamId id, std::string_view data, bool ends) {
    Stream* const stream = find(by_guest_, id);
    if (stream == nullptr || stream->server_id == 0) return guest_->credit(id, data.size());
    stream->up.data += data;
    stream->up.ended = ends;
    server_->wake(stream->server_id);
  }

  void on_response(StreamId id, http::HeaderList headers, bool ends) {
    // These would otherwise pile up for a guest that does not read.
    constexpr int kMostInterim = 1000;
    Stream* const stream = find(by_server_, id);
    if (stream == nullptr || stream->is_cut) return;
    Result<std::unique_ptr<MaskedBody>> body = MaskedBody::open(*supervisor_.mask, headers);
    mask_headers(*supervisor_.mask, headers);
    if (stream->body) {
      stream->down.trailers = std::move(headers);
      on_download(id, {}, ends);
    } else if (value_of(headers, ":status").starts_with('1')) {
      if (++interim_ <= kMostInterim) guest_->inform(stream->guest_id, headers);
    } else if (ends || body) {
      interim_ = 0;
      if (body) stream->body = *std::move(body);
      stream->down.ended = ends;
      guest_->respond(stream->guest_id, headers, ends ? nullptr : &stream->down);
    } else {
      supervisor_.tell(body.error().message);
      refuse(*stream, {502, body.error().message});
      server_->reset(id, NGHTTP2_CANCEL);
    }
  }

  void on_download(StreamId id, std::string_view data, bool ends) {
    Stream* const stream = find(by_server_, id);
    if (stream == nullptr || stream->is_cut || !stream->body)
      return server_->credit(id, data.size());
    stream->owed += data.size();
    if (const Result<void> fed = stream->body->feed(data, ends, stream->down.data); !fed) {
      supervisor_.tell(fed.error().message);
      stream->is_cut = true;
      return guest_->reset(stream->guest_id, NGHTTP2_INTERNAL_ERROR);
    }
    stream->down.ended = ends;
    guest_->wake(stream->guest_id);
  }

  void credit_server(Stream& stream, std::size_t sent) {
    // The connection needs the credit even if the stream has closed, and then any ID will do.
    constexpr StreamId kNoStream = 2;
    sent = std::min(sent, stream.owed);
    stream.owed -= sent;
    server_->credit(stream.server_id != 0 ? stream.server_id : kNoStream, sent);
  }

  void on_guest_close(StreamId id) {
    const auto closed = by_guest_.extract(id);
    if (!closed) return;
    Stream& stream = *closed.mapped();
    stream.is_cut = true;
    credit_server(stream, stream.owed);
    if (stream.server_id != 0 && !(stream.up.ended && stream.down.ended))
      server_->reset(stream.server_id, NGHTTP2_CANCEL);
  }

  void on_server_close(StreamId id, std::uint32_t error) {
    const auto closed = by_server_.extract(id);
    if (!closed) return;
    Stream& stream = *closed.mapped();
    stream.server_id = 0;
    guest_->credit(stream.guest_id, std::exchange(stream.up.data, {}).size());
    if (stream.down.ended || stream.is_cut) return;
    guest_->reset(stream.guest_id, error != 0 ? error : std::uint32_t{NGHTTP2_INTERNAL_ERROR});
  }

  void note_server_gone() {
    is_server_gone_ = true;
    while (!by_server_.empty()) on_server_close(by_server_.begin()->first, NGHTTP2_INTERNAL_ERROR);
    guest_->go_away();
  }

  Supervisor supervisor_;
  Streams by_guest_;
  Streams by_server_;
  std::unique_ptr<Http2Session> guest_;
  std::unique_ptr<Http2Session> server_;
  bool is_server_gone_ = false;
  int interim_ = 0;
};

}  // namespace

Result<std::unique_ptr<Conversation>> make_http2(Supervisor supervisor) {
  auto conversation = std::make_unique<Http2>(std::move(supervisor));
  TRY(conversation->open());
  return conversation;
}

}  // namespace unclone::intercept
