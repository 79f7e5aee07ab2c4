#include "intercept/http2_session.h"

#include <nghttp2/nghttp2.h>

#include <array>
#include <utility>

#include "base/bytes.h"

namespace unclone::intercept {
namespace {

constexpr std::size_t kLargestHeaders = std::size_t{64} << 10;
/// A guest is near and a server far, so the server gets the larger window.
constexpr std::uint32_t kGuestsWindow = 256U << 10;
constexpr std::uint32_t kServersWindow = 1U << 20;
/// That many streams must stand still with a full window before the others do.
constexpr std::uint32_t kWindowsInAll = 4;

std::string_view text_at(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

/// The library copies them, and puts the names in lower case.
std::vector<nghttp2_nv> pairs_of(const http::HeaderList& headers) {
  std::vector<nghttp2_nv> pairs;
  pairs.reserve(headers.size());
  for (const auto& [name, value] : headers) {
    // NOLINTBEGIN(*-const-cast): the library only reads them
    pairs.push_back({const_cast<std::uint8_t*>(as_unsigned(name)),
                     const_cast<std::uint8_t*>(as_unsigned(value)), name.size(), value.size(),
                     NGHTTP2_NV_FLAG_NONE});
    // NOLINTEND(*-const-cast)
  }
  return pairs;
}

}  // namespace

struct Http2Callbacks {
  static Http2Session& of(void* session) { return *static_cast<Http2Session*>(session); }

  static int on_begin(nghttp2_session* /*session*/, const nghttp2_frame* /*frame*/, void* self) {
    of(self).headers_.clear();
    of(self).headers_size_ = 0;
    return 0;
  }

  static int on_header(nghttp2_session* /*session*/, const nghttp2_frame* /*frame*/,
                       const std::uint8_t* name, std::size_t name_size, const std::uint8_t* value,
                       std::size_t value_size, std::uint8_t /*flags*/, void* self) {
    constexpr std::size_t kOverhead = 32;
    of(self).headers_size_ += name_size + value_size + kOverhead;
    if (of(self).headers_size_ > kLargestHeaders) return NGHTTP2_ERR_CALLBACK_FAILURE;
    of(self).headers_.push_back(
        {std::string(text_at(name, name_size)), std::string(text_at(value, value_size))});
    return 0;
  }

  static int on_frame(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* self) {
    const Http2Session::Listener& listener = of(self).listener_;
    const nghttp2_frame_hd& head = frame->hd;  // NOLINT(*-union-access)
    const bool ends = (head.flags & NGHTTP2_FLAG_END_STREAM) != 0;
    if (head.type == NGHTTP2_HEADERS)
      listener.on_headers(head.stream_id, std::exchange(of(self).headers_, {}), ends);
    if (head.type == NGHTTP2_DATA && ends) listener.on_data(head.stream_id, {}, true);
    if (head.type == NGHTTP2_GOAWAY) listener.on_goaway();
    return 0;
  }

  static int on_chunk(nghttp2_session* /*session*/, std::uint8_t /*flags*/, std::int32_t id,
                      const std::uint8_t* data, std::size_t size, void* self) {
    of(self).listener_.on_data(id, text_at(data, size), false);
    return 0;
  }

  static int on_close(nghttp2_session* /*session*/, std::int32_t id, std::uint32_t error,
                      void* self) {
    of(self).listener_.on_close(id, error);
    return 0;
  }

  static ssize_t read(nghttp2_session* session, std::int32_t id, std::uint8_t* room,
                      std::size_t size, std::uint32_t* flags, nghttp2_data_source* source,
                      void* self) {
    auto& flow = *static_cast<Http2Session::Outflow*>(source->ptr);  // NOLINT(*-union-access)
    const std::size_t taken = flow.data.copy(reinterpret_cast<char*>(room), size);
    flow.data.erase(0, taken);
    if (flow.data.empty()) flow.data.shrink_to_fit();
    of(self).listener_.on_sent(id, taken);
    if (!flow.ended || !flow.data.empty())
      return taken > 0 ? static_cast<ssize_t>(taken) : ssize_t{NGHTTP2_ERR_DEFERRED};
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (!flow.trailers.empty()) {
      *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
      const std::vector<nghttp2_nv> pairs = pairs_of(flow.trailers);
      ::nghttp2_submit_trailer(session, id, pairs.data(), pairs.size());
    }
    return static_cast<ssize_t>(taken);
  }
};

Result<std::unique_ptr<Http2Session>> Http2Session::open(Side side, Listener listener) {
  std::unique_ptr<Http2Session> self(new Http2Session(std::move(listener)));
  nghttp2_session_callbacks* callbacks = nullptr;
  nghttp2_option* options = nullptr;
  if (::nghttp2_session_callbacks_new(&callbacks) == 0 && ::nghttp2_option_new(&options) == 0) {
    ::nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, Http2Callbacks::on_begin);
    ::nghttp2_session_callbacks_set_on_header_callback(callbacks, Http2Callbacks::on_header);
    ::nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, Http2Callbacks::on_frame);
    ::nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks,
                                                                Http2Callbacks::on_chunk);
    ::nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, Http2Callbacks::on_close);
    ::nghttp2_option_set_no_auto_window_update(options, 1);
    ::nghttp2_option_set_no_closed_streams(options, 1);
    const auto make =
        side == Side::server ? ::nghttp2_session_server_new2 : ::nghttp2_session_client_new2;
    make(&self->session_, callbacks, self.get(), options);
  }
  ::nghttp2_option_del(options);
  ::nghttp2_session_callbacks_del(callbacks);
  if (self->session_ == nullptr) return fail(Fault::internal, "nghttp2 cannot make a session");

  const std::uint32_t window = side == Side::server ? kGuestsWindow : kServersWindow;
  const std::array<nghttp2_settings_entry, 3> settings{
      {{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, kMostStreams},
       {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, window},
       {NGHTTP2_SETTINGS_ENABLE_PUSH, 0}}};
  ::nghttp2_submit_settings(self->session_, NGHTTP2_FLAG_NONE, settings.data(),
                            side == Side::server ? 2 : 3);
  ::nghttp2_session_set_local_window_size(self->session_, NGHTTP2_FLAG_NONE, 0,
                                          static_cast<std::int32_t>(window * kWindowsInAll));
  return self;
}

Http2Session::~Http2Session() {
  ::nghttp2_session_del(session_);
}

void Http2Session::receive(std::string& input) {
  if (!is_broken_ && !input.empty())
    is_broken_ = ::nghttp2_session_mem_recv(session_, as_unsigned(input), input.size()) < 0;
  input.clear();
}

bool Http2Session::send(std::string& output) {
  const std::size_t before = output.size();
  while (!is_broken_) {
    const std::uint8_t* bytes = nullptr;
    const ssize_t size = ::nghttp2_session_mem_send(session_, &bytes);
    is_broken_ = size < 0;
    if (size <= 0) break;
    output += text_at(bytes, static_cast<std::size_t>(size));
  }
  return output.size() > before;
}

bool Http2Session::is_over() const {
  return is_broken_ || (::nghttp2_session_want_read(session_) == 0 &&
                        ::nghttp2_session_want_write(session_) == 0);
}

Http2Session::StreamId Http2Session::request(const http::HeaderList& headers, Outflow* body) {
  const std::vector<nghttp2_nv> pairs = pairs_of(headers);
  const nghttp2_data_provider provider{{.ptr = body}, Http2Callbacks::read};
  return ::nghttp2_submit_request(session_, nullptr, pairs.data(), pairs.size(),
                                  body != nullptr ? &provider : nullptr, nullptr);
}

void Http2Session::respond(StreamId id, const http::HeaderList& headers, Outflow* body) {
  const std::vector<nghttp2_nv> pairs = pairs_of(headers);
  const nghttp2_data_provider provider{{.ptr = body}, Http2Callbacks::read};
  ::nghttp2_submit_response(session_, id, pairs.data(), pairs.size(),
                            body != nullptr ? &provider : nullptr);
}

void Http2Session::inform(StreamId id, const http::HeaderList& headers) {
  const std::vector<nghttp2_nv> pairs = pairs_of(headers);
  ::nghttp2_submit_headers(session_, NGHTTP2_FLAG_NONE, id, nullptr, pairs.data(), pairs.size(),
                           nullptr);
}

void Http2Session::wake(StreamId id) {
  ::nghttp2_session_resume_data(session_, id);
}

void Http2Session::credit(StreamId id, std::size_t bytes) {
  if (bytes > 0) ::nghttp2_session_consume(session_, id, bytes);
}

void Http2Session::reset(StreamId id, std::uint32_t error) {
  ::nghttp2_submit_rst_stream(session_, NGHTTP2_FLAG_NONE, id, error);
}

void Http2Session::go_away() {
  ::nghttp2_submit_goaway(session_, NGHTTP2_FLAG_NONE,
                          ::nghttp2_session_get_last_proc_stream_id(session_), NGHTTP2_NO_ERROR,
                          nullptr, 0);
}

}  // namespace unclone::intercept
