// HTTP/1.1, one exchange at a time. Every message is written anew, so that the server sees the
// requests that were checked, and no others. Trailers are dropped.
#include "base/text/text.h"
#include "http/headers.h"
#include "http/parser.h"
#include "intercept/conversation.h"
#include "intercept/masked_body.h"
#include "intercept/websocket.h"

namespace unclone::intercept {
namespace {

RequestHead head_of(http::Request request) {
  RequestHead head{
      std::move(request.method), {}, std::move(request.target), std::move(request.header_list)};
  const std::string_view target = head.target;
  if (head.method == "CONNECT") {
    head.authorities.push_back(head.target);
  } else if (!target.starts_with('/') && target != "*") {
    const std::size_t scheme = target.find("://");
    const std::string_view rest = target.substr(scheme == std::string_view::npos ? 0 : scheme + 3);
    head.authorities.emplace_back(rest.substr(0, rest.find_first_of("/?")));
  }
  for (const std::string_view host : http::values_of(head.headers, "host"))
    head.authorities.emplace_back(host);
  // After such an upgrade, later requests would not be seen.
  if (http::has_token(head.headers, "upgrade", "h2c")) {
    std::erase_if(head.headers, [](const http::Header& header) {
      return to_lower(header.name) == "upgrade" || to_lower(header.name) == "http2-settings";
    });
  }
  return head;
}

void put_body(const http::Parser& parser, std::string_view piece, bool last, std::string& out) {
  if (!piece.empty()) out += parser.chunked() ? http::format_chunk(piece) : piece;
  if (last && parser.chunked()) out += http::format_chunk({});
}

class Http1 final : public Conversation {
 public:
  explicit Http1(Supervisor supervisor) : supervisor_(std::move(supervisor)) {}

  Result<bool> advance(Wires& wires) override {
    for (bool is_next_due = true; is_next_due;) {
      if (stage_ == Stage::idle) read_request_head(wires);
      if (stage_ == Stage::asked || stage_ == Stage::answering || stage_ == Stage::answered)
        TRY(pass_request_body(wires));
      if (stage_ == Stage::asked) read_response_head(wires);
      if (stage_ == Stage::answering) TRY(told(pass_response_body(wires)));
      if (stage_ == Stage::tunnel) return told(pass_tunnel(wires));
      is_next_due = stage_ == Stage::answered && finish_exchange(wires);
    }
    return stage_ == Stage::over;
  }

 private:
  enum class Stage : std::uint8_t { idle, asked, answering, answered, tunnel, over };

  template <class T>
  Result<T> told(Result<T> result) const {
    if (!result && result.error().fault == Fault::denied) supervisor_.tell(result.error().message);
    return result;
  }

  void refuse(const Refusal& refusal, Wires& wires) {
    http::Response response{.status = refusal.status, .body = refusal.body()};
    for (const auto& [name, value] : refusal.headers()) response.headers[name] = value;
    wires.to_guest += http::format_response({.method = method_}, response, false);
    stage_ = Stage::over;
  }

  void withhold(const std::string& reason, Wires& wires) {
    supervisor_.tell(reason);
    refuse({502, reason}, wires);
  }

  void read_request_head(Wires& wires) {
    // A server speaks unasked only to say that it hangs up.
    if (wires.server_ended || !wires.from_server.empty()) {
      stage_ = Stage::over;
      return;
    }
    http::Request request;
    const Result<bool> complete = request_->read_head(wires.from_guest, request);
    if (!complete) return refuse({400, complete.error().message}, wires);
    if (!*complete && wires.guest_ended) stage_ = Stage::over;
    if (!*complete) return;
    RequestHead head = head_of(std::move(request));
    method_ = head.method;
    if (const std::optional<Refusal> refusal = supervisor_.admit(head))
      return refuse(*refusal, wires);
    may_upgrade_ = !http::values_of(head.headers, "upgrade").empty();
    wires.to_server += http::format_head(
        fmt::format("{} {} HTTP/1.{}", method_, head.target, request_->is_old() ? 0 : 1),
        head.headers);
    response_ = std::make_unique<http::ResponseParser>(method_);
    stage_ = Stage::asked;
  }

  Result<void> pass_request_body(Wires& wires) const {
    if (request_->done()) return {};
    std::string piece;
    TRY(request_->read_body(wires.from_guest, piece));
    put_body(*request_, piece, request_->done(), wires.to_server);
    if (wires.guest_ended && !request_->done()) return fail(Fault::guest, "the request is cut");
    return {};
  }

  void read_response_head(Wires& wires) {
    const EchoMask& mask = *supervisor_.mask;
    while (stage_ == Stage::asked) {
      http::ResponseHead head;
      const Result<bool> complete = response_->read_head(wires.from_server, head);
      if (!complete) return withhold(complete.error().message, wires);
      if (!*complete && wires.server_ended) stage_ = Stage::over;
      if (!*complete) return;
      if (head.status == 101 && !may_upgrade_)
        return withhold("it switches protocols unasked", wires);
      if (head.status == 101 || (method_ == "CONNECT" && head.status / 100 == 2)) {
        stage_ = Stage::tunnel;
      } else if (head.status >= 200 && response_->done()) {
        stage_ = Stage::answered;
      } else if (head.status >= 200) {
        Result<std::unique_ptr<MaskedBody>> body = MaskedBody::open(mask, head.headers);
        if (!body) return withhold(body.error().message, wires);
        body_ = *std::move(body);
        stage_ = Stage::answering;
      }
      mask_headers(mask, head.headers);
      mask.apply(head.reason);
      wires.to_guest += http::format_head(
          fmt::format("HTTP/1.{} {} {}", response_->is_old() ? 0 : 1, head.status, head.reason),
          head.headers);
      if (stage_ == Stage::asked) response_ = std::make_unique<http::ResponseParser>(method_);
    }
  }

  Result<void> pass_response_body(Wires& wires) {
    std::string piece;
    TRY(response_->read_body(wires.from_server, piece));
    if (wires.server_ended && !response_->read_end())
      return fail(Fault::guest, "the answer is cut");
    std::string masked;
    TRY(body_->feed(piece, response_->done(), masked));
    put_body(*response_, masked, response_->done(), wires.to_guest);
    if (response_->done()) stage_ = Stage::answered;
    return {};
  }

  /// Returns whether another may begin.
  bool finish_exchange(const Wires& wires) {
    if (wires.server_ended || !response_->keep_alive()) stage_ = Stage::over;
    if (stage_ == Stage::over || !request_->done()) return false;
    request_ = std::make_unique<http::RequestParser>();
    method_.clear();
    stage_ = Stage::idle;
    return true;
  }

  Result<bool> pass_tunnel(Wires& wires) {
    if (supervisor_.mask->is_empty()) return pass_through(wires);
    wires.to_server += std::exchange(wires.from_guest, {});
    TRY(frames_.feed(wires.from_server, wires.to_guest));
    return wires.server_ended;
  }

  Supervisor supervisor_;
  Stage stage_ = Stage::idle;
  std::unique_ptr<http::RequestParser> request_ = std::make_unique<http::RequestParser>();
  std::string method_;
  bool may_upgrade_ = false;
  std::unique_ptr<http::ResponseParser> response_;
  std::unique_ptr<MaskedBody> body_;
  MaskedFrames frames_{*supervisor_.mask};
};

}  // namespace

std::unique_ptr<Conversation> make_http1(Supervisor supervisor) {
  return std::make_unique<Http1>(std::move(supervisor));
}

}  // namespace unclone::intercept
