// A FUSE request from a guest, of which nothing is trusted.
#pragma once

#include <linux/fuse.h>

#include <cstring>
#include <string>

#include "base/result.h"

namespace unclone::volume {

/// Takes the request's parts from its front.
class Request {
 public:
  static Result<Request> parse(std::string_view bytes) {
    Request request(bytes);
    request.header = TRY(request.take<fuse_in_header>());
    if (request.header.len != bytes.size()) return malformed();
    return request;
  }

  template <class T>
  Result<T> take() {
    T value{};
    std::memcpy(&value, TRY(take_bytes(sizeof value)).data(), sizeof value);
    return value;
  }

  Result<std::string_view> take_bytes(std::size_t count) {
    if (count > rest_.size()) return malformed();
    const std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return bytes;
  }

  /// Up to a NUL.
  Result<std::string> take_text() {
    std::string text(TRY(take_bytes(rest_.find('\0'))));
    rest_.remove_prefix(1);
    return text;
  }

  fuse_in_header header{};

 private:
  explicit Request(std::string_view bytes) : rest_(bytes) {}
  static Failure malformed() { return system_failure(EINVAL, "read a guest's request"); }

  std::string_view rest_;
};

}  // namespace unclone::volume
