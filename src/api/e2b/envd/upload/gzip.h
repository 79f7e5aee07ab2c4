// The gzip coding of bodies, piece by piece.
#pragma once

#include <memory>

#include "base/result.h"

struct z_stream_s;

namespace unclone::api::envd {

using ZlibStream = std::unique_ptr<z_stream_s, void (*)(z_stream_s*)>;

class Gunzip {
 public:
  Gunzip();

  /// Returns up to `most` bytes, and passes over the input that it has used. It returns fewer only
  /// when it needs more input. So a small input cannot fill our memory.
  Result<std::string> unpack(std::string_view& input, std::size_t most);
  /// Whether the input may end here.
  bool whole() const { return whole_; }

 private:
  ZlibStream stream_;
  bool whole_ = false;
};

class Gzip {
 public:
  Gzip();

  Result<std::string> pack(std::string_view data, bool last);

 private:
  ZlibStream stream_;
};

}  // namespace unclone::api::envd
