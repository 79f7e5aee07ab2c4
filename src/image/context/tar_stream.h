// A tar of files. It is made as it is read, so its size does not matter.
#pragma once

#include <memory>
#include <span>

#include "base/io/fd.h"
#include "image/recipe_files.h"

struct archive;

namespace unclone::image {

class TarStream {
 public:
  /// The tar follows `head`. Root owns its files, and they have the time at which it is made.
  explicit TarStream(std::vector<TreeEntry> files, std::string head = {});
  TarStream(const TarStream&) = delete;
  TarStream& operator=(const TarStream&) = delete;
  ~TarStream();

  /// Returns how many bytes it has put into `room`, which is 0 only at the end.
  Result<std::size_t> fill(std::span<char> room);

 private:
  Result<void> begin_entry(const TreeEntry& entry);
  Result<void> add_data();
  Failure tar_failure() const;

  std::string pending_;
  std::vector<TreeEntry> files_;
  std::size_t next_ = 0;
  Fd file_;
  std::uint64_t offset_ = 0;
  std::uint64_t size_ = 0;
  /// Null once it has ended.
  std::unique_ptr<archive, int (*)(archive*)> tar_;
};

}  // namespace unclone::image
