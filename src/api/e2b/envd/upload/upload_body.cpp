#include "api/e2b/envd/upload/upload_body.h"

#include "base/text/text.h"

namespace unclone::api::envd {

Result<UploadBody> UploadBody::create(std::string_view content_type,
                                      std::string_view content_encoding) {
  UploadBody body;
  const std::string type = media_type(content_type);
  if (type == "multipart/form-data") {
    body.form_ = TRY(Multipart::create(content_type));
  } else if (type != "application/octet-stream") {
    return fail(Fault::invalid,
                "the Content-Type must be application/octet-stream or multipart/form-data");
  }
  const std::string coding = to_lower(trim(content_encoding));
  if (coding == "gzip") {
    body.gunzip_.emplace();
  } else if (!coding.empty() && coding != "identity") {
    return fail(Fault::invalid, "the only Content-Encoding is gzip");
  }
  return body;
}

void UploadBody::feed(std::string piece, bool last) {
  input_ = std::move(piece);
  input_ends_ = last;
}

Result<std::optional<Slice>> UploadBody::next() {
  while (!ended_) {
    if (form_) {
      if (std::optional<Slice> slice = TRY(form_->next())) return slice;
    }
    std::string data = TRY(decode());
    if (data.empty() && !input_ends_) break;
    ended_ = data.empty();
    if (ended_) TRY(check_whole());
    if (!form_) return Slice{std::exchange(only_head_, std::nullopt), std::move(data), ended_};
    form_->feed(data);
  }
  return std::nullopt;
}

/// Empty once all of the input has been used.
Result<std::string> UploadBody::decode() {
  constexpr std::size_t kMostAtOnce = std::size_t{64} << 10;
  if (!gunzip_) return std::exchange(input_, {});
  std::string_view rest = input_;
  std::string data = TRY(gunzip_->unpack(rest, kMostAtOnce));
  input_.erase(0, input_.size() - rest.size());
  return data;
}

Result<void> UploadBody::check_whole() const {
  if (gunzip_ && !gunzip_->whole()) return fail(Fault::invalid, "the body's gzip is cut short");
  if (form_ && !form_->whole())
    return fail(Fault::invalid, "the body ends before its closing boundary");
  return {};
}

}  // namespace unclone::api::envd
