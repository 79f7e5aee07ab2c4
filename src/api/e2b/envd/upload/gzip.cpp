#include "api/e2b/envd/upload/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include "base/bytes.h"

namespace unclone::api::envd {
namespace {

/// zlib's way to say: the largest window, with gzip's head and checksum.
constexpr int kGzipWindow = MAX_WBITS + 16;

template <int (*End)(z_stream*)>
ZlibStream new_stream() {
  return {std::make_unique<z_stream>().release(), [](z_stream* stream) {
            const std::unique_ptr<z_stream> owned(stream);
            End(stream);
          }};
}

}  // namespace

// A stream that could not be set up fails at its first use.
Gunzip::Gunzip() : stream_(new_stream<inflateEnd>()) {
  inflateInit2(stream_.get(), kGzipWindow);
}

Result<std::string> Gunzip::unpack(std::string_view& input, std::size_t most) {
  std::string output(most, '\0');
  stream_->next_in = as_unsigned(input);
  stream_->avail_in = static_cast<uInt>(input.size());
  stream_->next_out = as_writable(output);
  stream_->avail_out = static_cast<uInt>(most);
  while (stream_->avail_out > 0 && (!whole_ || stream_->avail_in > 0)) {
    // A body may be several members, one after another.
    if (whole_) inflateReset(stream_.get());
    const int status = inflate(stream_.get(), Z_NO_FLUSH);
    whole_ = status == Z_STREAM_END;
    if (status == Z_BUF_ERROR) break;
    if (status != Z_OK && !whole_)
      return fail(Fault::invalid, "the body is not valid gzip: {}",
                  stream_->msg != nullptr ? stream_->msg : zError(status));
  }
  input.remove_prefix(input.size() - stream_->avail_in);
  output.resize(most - stream_->avail_out);
  return output;
}

Gzip::Gzip() : stream_(new_stream<deflateEnd>()) {
  constexpr int kUsualMemory = 8;
  deflateInit2(stream_.get(), Z_BEST_SPEED, Z_DEFLATED, kGzipWindow, kUsualMemory,
               Z_DEFAULT_STRATEGY);
}

Result<std::string> Gzip::pack(std::string_view data, bool last) {
  constexpr uInt kStep = 64U << 10U;
  std::string output;
  stream_->next_in = as_unsigned(data);
  stream_->avail_in = static_cast<uInt>(data.size());
  for (bool filled = true; filled;) {
    std::string step(kStep, '\0');
    stream_->next_out = as_writable(step);
    stream_->avail_out = kStep;
    if (deflate(stream_.get(), last ? Z_FINISH : Z_NO_FLUSH) == Z_STREAM_ERROR)
      return fail(Fault::internal, "cannot compress the file");
    output.append(step, 0, kStep - stream_->avail_out);
    filled = stream_->avail_out == 0;
  }
  return output;
}

}  // namespace unclone::api::envd
