// The files that a disk's server, or a power cut, leaves in a VM's folder.
#include <cstdlib>

#include "base/text/units.h"
#include "delta/block_map.h"
#include "disk/delta_folder.h"

namespace {

using namespace unclone;  // NOLINT(*-using-namespace)

void check_map(const Fd& file) {
  const Result<delta::BlockMap> map = delta::BlockMap::read(file);
  if (!map) return;
  if (!map->held.empty() && map->held.back().end() > map->size) std::abort();
  const Fd copy = make_memory_file("copy", 0).value();
  if (!map->write(copy) || delta::BlockMap::read(copy).value().held != map->held) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const std::string text(data, size);
  for (const std::string& list : {text, "UNCLONE disk 1\n" + text})
    best_effort(disk::parse_list(list));

  const std::uint64_t disk_size = size * size * 511;
  const Extent bits = delta::BlockMap::place(disk_size);
  const Fd file = make_memory_file("delta", 0).value();
  best_effort(delta::BlockMap{disk_size}.write(file));
  best_effort(file.write_at(bits.offset, text));
  check_map(file);
  best_effort(file.write_at(bits.end(), ("UNCLONE delta 1 " + text).substr(0, kPageSize)));
  check_map(file);
  return 0;
}
