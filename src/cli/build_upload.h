// The body of a request to build a template. It is made as it is sent, so its size does not matter.
#pragma once

#include <memory>
#include <span>

#include "base/io/fd.h"
#include "image/recipe.h"
#include "image/recipe_files.h"

struct archive;

namespace unclone::cli {

/// The files that a recipe names, each with its path from the template file's `folder`. Any that
/// lie outside it are left out, for the daemon to refuse with their line.
Result<std::vector<image::TreeEntry>> files_to_send(const image::Recipe& recipe,
                                                    const Path& folder);

class BuildUpload {
 public:
  /// A tar of `files` follows `object`.
  BuildUpload(std::string object, std::vector<image::TreeEntry> files);
  BuildUpload(const BuildUpload&) = delete;
  BuildUpload& operator=(const BuildUpload&) = delete;
  ~BuildUpload();

  /// As ApiCall::upload.
  Result<std::size_t> fill(std::span<char> room);

 private:
  Result<void> begin_entry(const image::TreeEntry& entry);
  Result<void> add_data();
  Failure tar_failure() const;

  std::string pending_;
  std::vector<image::TreeEntry> files_;
  std::size_t next_ = 0;
  Fd file_;
  std::uint64_t offset_ = 0;
  std::uint64_t size_ = 0;
  /// Null once it has ended.
  std::unique_ptr<archive, int (*)(archive*)> tar_;
};

}  // namespace unclone::cli
