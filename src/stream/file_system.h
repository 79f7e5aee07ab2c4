// Answers the kernel's requests for a file system of one file.
#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "stream/fetcher.h"
#include "stream/image.h"
#include "stream/page_cache.h"
#include "stream/source.h"

struct fuse_session;

namespace unclone::stream {

/// It lasts as long as its process: a fetch that hangs must not hold up the end.
class FileSystem {
 public:
  FileSystem(Options options, Source source, std::unique_ptr<Image> image);

  Result<void> attach(Fd device);
  /// Returns when the mount is gone. A descriptor of the file is expected on `socket`.
  Result<void> run(Fd socket);

 private:
  struct Requests;

  Options options_;
  std::unique_ptr<Image> image_;
  PageCache cache_;
  fuse_session* session_ = nullptr;
  std::size_t open_files_ = 0;
  std::mutex failure_mutex_;
  std::uint64_t failed_reads_ = 0;
  std::optional<Error> failure_;
  Fetcher fetcher_;
};

}  // namespace unclone::stream
