// Steers the kernel's read-ahead to the pages that have arrived, and away from those that have not.
#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "base/io/sparse.h"

namespace unclone::stream {

class PageCache {
 public:
  explicit PageCache(std::uint64_t size);

  /// Gives it a descriptor of the file, or with an empty one takes that away.
  void use(Fd file);

  /// Whether a read of `extent`, which lacks the pages of `gap`, is read-ahead that should fail.
  ///
  /// The kernel reads megabytes ahead in a mapping with MADV_HUGEPAGE, as QEMU's is, whatever the
  /// file system asks for. When that fails it asks again for only the page that it needs. Nothing
  /// is declined twice, in case that page is part of a larger folio.
  bool decline(Extent extent, Extent gap);

  /// Has the kernel read `extent` soon, so that faults in it need no answer from the server.
  void fill(Extent extent);

 private:
  void work(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::shared_ptr<const Fd> file_;
  std::deque<Extent> wanted_;
  std::vector<bool> declined_;
  std::jthread worker_;
};

}  // namespace unclone::stream
