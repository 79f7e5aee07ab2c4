// The new content of a file, which is gathered where nothing can see it or keep it.
#pragma once

#include <sys/stat.h>

#include <memory>

#include "base/io/fd.h"
#include "wire/files.h"

namespace unclone::agent {

/// The file keeps all but its content: its owner, its mode, its attributes, and every link to it.
/// If that allows, the content takes the file's place in one step. Otherwise it is copied into the
/// file, once room for all of it is reserved.
class NewContent {
 public:
  /// `is_short` if one write will bring all of it.
  static Result<std::unique_ptr<NewContent>> begin(const wire::Location& location, bool is_short);

  NewContent(const NewContent&) = delete;
  NewContent& operator=(const NewContent&) = delete;
  ~NewContent();

  Result<void> write(std::uint64_t offset, std::string_view data) const;
  Result<void> finish(std::optional<mode_t> mode, const wire::Attributes& attributes);

 private:
  explicit NewContent(wire::Location location) : location_(std::move(location)) {}

  Result<void> open_beside();
  Result<void> open_elsewhere(bool is_short);
  bool can_pass_for(const struct stat& old, const wire::Attributes& attributes) const;
  Result<void> take_place(bool of_another);
  Result<void> copy_into_place(std::optional<mode_t> mode,
                               const wire::Attributes& attributes) const;

  wire::Location location_;
  Path path_;
  /// Where `path_` leads, if the content is in that folder. Otherwise empty.
  Path link_end_;
  Fd content_;
  /// Empty while the content has no name.
  Path partial_;
};

}  // namespace unclone::agent
