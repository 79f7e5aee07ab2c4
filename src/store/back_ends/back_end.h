// Where a store's bytes are kept: files named by paths. It is given only ciphertext.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/io/sparse.h"
#include "store/settings.h"

namespace unclone::store {

/// The largest file that is read whole.
inline constexpr std::uint64_t kLargestFile = kGiB;

struct Listed {
  /// Without the prefix that was asked for.
  std::string name;
  std::uint64_t size = 0;
  /// Changes when the file is replaced.
  std::string version;
};

/// Safe for several threads. Fault::not_found means that the file is certainly absent.
class BackEnd {
 public:
  BackEnd() = default;
  BackEnd(const BackEnd&) = delete;
  BackEnd& operator=(const BackEnd&) = delete;
  virtual ~BackEnd() = default;

  /// Durable on return. A reader sees all of the old content or all of the new.
  virtual Result<void> write(const std::string& path, std::string_view bytes) = 0;
  /// The same for a part of more than the host should cache. `bytes` begin at a page boundary.
  virtual Result<void> write_bulk(const std::string& path, std::string_view bytes) {
    return write(path, bytes);
  }
  /// Like `write`, but a file that exists is left as it is.
  virtual Result<void> create(const std::string& path, std::string_view bytes) = 0;
  /// The whole file, or as much of `range` as it has.
  virtual Result<std::string> read(const std::string& path, std::optional<Extent> range) = 0;
  /// Empty if the file is absent.
  virtual Result<std::optional<Listed>> look(const std::string& path) = 0;
  Result<std::optional<std::uint64_t>> size(const std::string& path) {
    const std::optional<Listed> file = TRY(look(path));
    return file ? std::optional(file->size) : std::nullopt;
  }
  /// Every file whose path starts with `prefix`, or an error: never a part of them.
  virtual Result<std::vector<Listed>> list(const std::string& prefix) = 0;
  /// A missing file is no error.
  virtual Result<void> remove(const std::string& path) = 0;
  /// Removes what killed writers left that no listing shows.
  virtual Result<void> sweep() { return {}; }
};

std::unique_ptr<BackEnd> open_folder(Path folder);
Result<std::unique_ptr<BackEnd>> open_bucket(S3Settings settings);

}  // namespace unclone::store
