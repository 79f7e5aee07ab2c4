#include "diff/file_system.h"

#include <algorithm>

namespace unclone::diff {

Stretch Stretch::at(const Runs& runs, std::uint64_t offset) {
  const auto run = std::ranges::partition_point(
      runs, [&](const Run& earlier) { return earlier.in_file.end() <= offset; });
  if (run == runs.end()) return {UINT64_MAX - offset};
  if (run->in_file.offset > offset) return {run->in_file.offset - offset};
  return {run->in_file.end() - offset, run->on_medium + (offset - run->in_file.offset)};
}

Result<std::string> FileSystem::read(const Runs& file, Extent wanted) const {
  std::string bytes(wanted.length, '\0');
  for (std::span<char> rest = bytes; !rest.empty();) {
    const Stretch stretch = Stretch::at(file, wanted.end() - rest.size());
    const std::size_t length = std::min<std::uint64_t>(stretch.length, rest.size());
    if (stretch.on_medium) TRY(medium.read(*stretch.on_medium, rest.first(length)));
    rest = rest.subspan(length);
  }
  return bytes;
}

Result<std::string> FileSystem::read_target(InodeNumber link, std::uint64_t size) {
  if (size > kPageSize) return fail(Fault::guest, "a symbolic link is too long");
  return read(TRY(runs(link)), {0, size});
}

}  // namespace unclone::diff
