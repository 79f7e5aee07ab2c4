#include "delta/delta.h"

#include <fcntl.h>
#include <unistd.h>

#include "delta/block_map.h"
#include "delta/file_names.h"

namespace unclone::delta {
namespace {

Result<std::shared_ptr<const Delta>> share(Delta delta, Extents held) {
  delta.data = overlap(TRY(data_extents(delta.file)), held);
  delta.held = std::move(held);
  return std::make_shared<const Delta>(std::move(delta));
}

}  // namespace

Result<Delta> Delta::in_memory(std::uint64_t size) {
  return Delta{.size = size, .file = TRY(make_memory_file("unclone-delta", size))};
}

Result<Delta> Delta::on_disk(const Path& work, std::uint64_t size) {
  Delta delta{.size = size, .path = TRY(new_name(work))};
  delta.file = TRY(Fd::open(*delta.path, O_RDWR | O_CREAT | O_EXCL));
  TRY(delta.file.resize(size));
  return delta;
}

Result<std::shared_ptr<const Delta>> Delta::link_to(const Path& file, DeltaId id,
                                                    const Path& work) {
  Delta delta{.id = std::move(id), .path = TRY(new_name(work))};
  if (::link(file.c_str(), delta.path->c_str()) != 0) return fail_errno("link to {}", file);
  delta.file = TRY(Fd::open(*delta.path, O_RDONLY));
  BlockMap map = TRY(BlockMap::read(delta.file));
  delta.size = map.size;
  return share(std::move(delta), std::move(map.held));
}

Result<std::shared_ptr<const Delta>> Delta::finish(Extents runs) && {
  if (path) TRY(BlockMap{size, runs}.write(file));
  return share(std::move(*this), std::move(runs));
}

}  // namespace unclone::delta
