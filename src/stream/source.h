// Where the pages of a streamed file come from.
#pragma once

#include <functional>
#include <vector>

#include "base/deadline.h"
#include "base/io/sparse.h"
#include "base/text/units.h"

namespace unclone::stream {

struct Options {
  /// /proc shows the file as "/NAME".
  std::string name;
  /// write() and truncation always fail. A shared writable mapping would change the pages that all
  /// clones read, and FUSE has only one way to refuse it, which makes the kernel drop its copy of
  /// the file whenever a descriptor that is open for writing is mapped. The pages then come from
  /// the server's memory again. Turn this off only if nothing can ask for such a mapping.
  bool refuse_shared_mappings = true;
};

/// The size, all extents and all pieces are whole pages.
struct Source {
  std::uint64_t size = 0;
  /// What is not listed here is zeros, and is never fetched.
  std::vector<Extent> data;

  /// Passes on verified bytes for at least all data in the extent, which may span holes. A data
  /// page that is left out is a failure, not zeros. Several threads call it at once, and the sink
  /// may be called from any thread until it returns. It is destroyed once everything has arrived.
  std::function<Result<void>(Extent, const PieceSink&)> fetch;
  /// No two fetches at a time touch the same aligned block of this size.
  std::uint64_t chunk_size = 64 * kKiB;

  /// Fetched in the background from the start, in this order.
  std::vector<Extent> first;
  /// Fetched in this order once `delay` is over, and then whatever is still missing.
  std::vector<Extent> later;
  Milliseconds delay{0};
  /// The pause after a background fetch fails. It doubles with each failure in a row, to 32 times.
  Milliseconds retry_pause{1000};
};

}  // namespace unclone::stream
