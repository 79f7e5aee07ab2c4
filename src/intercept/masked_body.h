// The body of one answer, on its way through a mask.
#pragma once

#include <memory>

#include "http/message.h"
#include "intercept/echo_mask.h"

namespace unclone::intercept {

class MaskedBody {
 public:
  /// Refuses a body that is compressed in a way that the mask cannot see through.
  static Result<std::unique_ptr<MaskedBody>> open(const EchoMask& mask,
                                                  const http::HeaderList& headers);

  MaskedBody() = default;
  MaskedBody(const MaskedBody&) = delete;
  MaskedBody& operator=(const MaskedBody&) = delete;
  virtual ~MaskedBody() = default;

  /// In the end `out` has got as many bytes as came in. After a failure the answer must be cut.
  virtual Result<void> feed(std::string_view piece, bool last, std::string& out) = 0;
};

void mask_headers(const EchoMask& mask, http::HeaderList& headers);

}  // namespace unclone::intercept
