// The files in the body of an upload: one as it is or several in a form, with gzip or without.
#pragma once

#include "api/e2b/envd/upload/gzip.h"
#include "api/e2b/envd/upload/multipart.h"

namespace unclone::api::envd {

class UploadBody {
 public:
  /// The one field of a form that is known. A body that is no form counts as such a field.
  static constexpr std::string_view kField = "file";

  /// From the values of the two headers, which may be empty.
  static Result<UploadBody> create(std::string_view content_type,
                                   std::string_view content_encoding);

  /// To be called only when `next` has nothing.
  void feed(std::string piece, bool last);
  /// Empty when it needs more, and at the end. A file that is cut short gets no last slice.
  Result<std::optional<Slice>> next();

 private:
  UploadBody() = default;

  Result<std::string> decode();
  Result<void> check_whole() const;

  std::optional<Gunzip> gunzip_;
  std::optional<Multipart> form_;
  std::optional<PartHead> only_head_ = PartHead{std::string(kField), {}};
  std::string input_;
  bool input_ends_ = false;
  bool ended_ = false;
};

}  // namespace unclone::api::envd
