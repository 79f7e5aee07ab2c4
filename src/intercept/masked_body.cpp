#include "intercept/masked_body.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <deque>

#include "base/bytes.h"
#include "base/text/text.h"
#include "http/headers.h"

namespace unclone::intercept {
namespace {

class PlainBody final : public MaskedBody {
 public:
  explicit PlainBody(const EchoMask& mask) : stream_(mask) {}

  Result<void> feed(std::string_view piece, bool last, std::string& out) override {
    stream_.feed(piece, last, out);
    return {};
  }

 private:
  MaskedStream stream_;
};

/// gRPC's and Connect's, each after a flag and a length. The tail of one must not wait for the
/// next, which may come only once the guest has answered.
class Messages final : public MaskedBody {
 public:
  explicit Messages(const EchoMask& mask) : stream_(mask) {}

  Result<void> feed(std::string_view piece, bool last, std::string& out) override {
    constexpr std::size_t kPrefix = 5;
    for (std::string_view rest = piece; !rest.empty();) {
      if (prefix_ < kPrefix) {
        if (prefix_++ > 0) left_ = (left_ << 8) | *as_unsigned(rest);
        rest.remove_prefix(1);
      } else {
        const std::size_t taken = std::min(left_, rest.size());
        left_ -= taken;
        rest.remove_prefix(taken);
      }
      if (prefix_ == kPrefix && left_ == 0) prefix_ = 0;
    }
    stream_.feed(piece, last || prefix_ == 0, out);
    return {};
  }

 private:
  MaskedStream stream_;
  std::size_t prefix_ = 0;
  std::size_t left_ = 0;
};

/// Its bytes cannot be overwritten. Each piece goes on once all that it unpacks to has been seen.
class CompressedBody final : public MaskedBody {
 public:
  explicit CompressedBody(const EchoMask& mask) : stream_(mask) {
    constexpr int kGzipOrZlib = 32;
    ::inflateInit2(&zlib_, MAX_WBITS + kGzipOrZlib);
  }
  CompressedBody(const CompressedBody&) = delete;
  CompressedBody& operator=(const CompressedBody&) = delete;
  ~CompressedBody() override { ::inflateEnd(&zlib_); }

  Result<void> feed(std::string_view piece, bool last, std::string& out) override {
    constexpr std::size_t kMostWaiting = std::size_t{256} << 10;
    if (waiting_size_ > kMostWaiting) return unreadable();
    TRY(unpack(piece));
    TRY(look_at({}, last));
    waiting_.emplace_back(unpacked_, piece);
    waiting_size_ += piece.size();
    while (!waiting_.empty() && waiting_.front().first <= unpacked_ - stream_.held()) {
      out += waiting_.front().second;
      waiting_size_ -= waiting_.front().second.size();
      waiting_.pop_front();
    }
    return {};
  }

 private:
  static Failure unreadable() {
    return fail(Fault::denied, "its answer does not unpack, so it cannot be searched for the key");
  }

  Result<void> unpack(std::string_view piece) {
    zlib_.next_in = as_unsigned(piece);
    zlib_.avail_in = static_cast<uInt>(piece.size());
    for (bool more = !piece.empty(); more; more = zlib_.avail_in > 0 || zlib_.avail_out == 0) {
      zlib_.next_out = as_writable(room_);
      zlib_.avail_out = static_cast<uInt>(room_.size());
      const int status = ::inflate(&zlib_, Z_NO_FLUSH);
      if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) return unreadable();
      TRY(look_at(std::string_view(room_).substr(0, room_.size() - zlib_.avail_out), false));
      if (status == Z_STREAM_END) ::inflateReset(&zlib_);
    }
    return {};
  }

  Result<void> look_at(std::string_view text, bool last) {
    std::string seen;
    unpacked_ += text.size();
    if (!stream_.feed(text, last, seen)) return {};
    return fail(Fault::denied, "its answer is compressed, and holds the key");
  }

  MaskedStream stream_;
  z_stream zlib_{};
  std::string room_ = std::string(std::size_t{32} << 10, '\0');
  std::uint64_t unpacked_ = 0;
  /// Each with how much had been unpacked at its end.
  std::deque<std::pair<std::uint64_t, std::string>> waiting_;
  std::size_t waiting_size_ = 0;
};

/// The compressions that these headers name. Servers put other words there too.
std::vector<std::string> compressions(const http::HeaderList& headers,
                                      std::initializer_list<std::string_view> names) {
  constexpr auto kKnown = std::to_array<std::string_view>(
      {"br", "compress", "dcb", "dcz", "deflate", "gzip", "lz4", "snappy", "x-gzip", "zstd"});
  std::vector<std::string> found;
  for (const std::string_view name : names) {
    for (const std::string_view value : http::values_of(headers, name)) {
      for (const std::string_view word : split(value, ',')) found.push_back(to_lower(trim(word)));
    }
  }
  std::erase_if(found,
                [&](const std::string& word) { return std::ranges::count(kKnown, word) == 0; });
  return found;
}

}  // namespace

Result<std::unique_ptr<MaskedBody>> MaskedBody::open(const EchoMask& mask,
                                                     const http::HeaderList& headers) {
  if (mask.is_empty()) return std::make_unique<PlainBody>(mask);
  const std::string whole = join(compressions(headers, {"content-encoding"}), ", ");
  const std::string inner =
      join(compressions(headers, {"grpc-encoding", "connect-content-encoding"}), ", ");
  if (inner.empty() && (whole == "gzip" || whole == "x-gzip" || whole == "deflate"))
    return std::make_unique<CompressedBody>(mask);
  if (!whole.empty() || !inner.empty()) {
    return fail(Fault::denied, "its answer is compressed with {}, which would hide a key in it",
                inner.empty() ? whole : inner);
  }
  for (const std::string_view type : http::values_of(headers, "content-type")) {
    if (type.starts_with("application/grpc") || type.starts_with("application/connect+"))
      return std::make_unique<Messages>(mask);
  }
  return std::make_unique<PlainBody>(mask);
}

void mask_headers(const EchoMask& mask, http::HeaderList& headers) {
  for (http::Header& header : headers) {
    mask.apply(header.name);
    mask.apply(header.value);
  }
}

}  // namespace unclone::intercept
