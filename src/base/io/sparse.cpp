#include "base/io/sparse.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <memory>

#include "base/io/wait.h"
#include "base/text/units.h"

namespace unclone {
namespace {

/// The first run of allocated pages at or after `offset`. It is empty at the end of the file.
Result<Extent> next_data(const Fd& file, std::uint64_t offset) {
  const off_t start = ::lseek(file.get(), static_cast<off_t>(offset), SEEK_DATA);
  if (start < 0 && errno == ENXIO) return Extent{};
  const off_t end = start < 0 ? -1 : ::lseek(file.get(), start, SEEK_HOLE);
  if (end < 0) return fail_errno("find the data in {}", file.name());
  const std::uint64_t first = start / kPageSize * kPageSize;
  return Extent{first, ((end + kPageSize - 1) / kPageSize * kPageSize) - first};
}

}  // namespace

bool is_all_zero(std::string_view within_page) {
  static constexpr std::array<char, kPageSize> kZeros{};
  return within_page == std::string_view(kZeros.data(), within_page.size());
}

Result<void> for_each_nonzero(std::uint64_t offset, std::string_view bytes, const PieceSink& sink) {
  std::size_t start = 0;
  for (std::size_t at = 0; at < bytes.size(); at += kPageSize) {
    if (!is_all_zero(bytes.substr(at, kPageSize))) continue;
    if (at > start) TRY(sink(offset + start, bytes.substr(start, at - start)));
    start = at + kPageSize;
  }
  if (start < bytes.size()) TRY(sink(offset + start, bytes.substr(start)));
  return {};
}

Result<void> for_each_nonzero(const Fd& file, const PieceSink& sink) {
  using Buffer = std::array<char, 256 * kKiB>;
  const auto buffer = std::make_unique_for_overwrite<Buffer>();
  for (std::uint64_t at = 0;;) {
    const Extent data = TRY(next_data(file, at));
    if (data.length == 0) return {};
    for (at = data.offset; at < data.end();) {
      TRY(check_interrupted());
      const std::size_t wanted = std::min<std::uint64_t>(buffer->size(), data.end() - at);
      const std::size_t got = TRY(file.read_at(at, std::span(*buffer).first(wanted)));
      TRY(for_each_nonzero(at, {buffer->data(), got}, sink));
      at += wanted;
    }
  }
}

Result<std::vector<Extent>> data_extents(const Fd& file) {
  std::vector<Extent> extents;
  const off_t position = ::lseek(file.get(), 0, SEEK_CUR);
  for (Extent data = TRY(next_data(file, 0)); data.length > 0;
       data = TRY(next_data(file, data.end()))) {
    extents.push_back(data);
  }
  ::lseek(file.get(), position, SEEK_SET);
  return extents;
}

Result<void> copy_sparse(const Fd& from, const Fd& to) {
  if (::ioctl(to.get(), FICLONE, from.get()) == 0) return {};
  TRY(to.resize(TRY(from.size())));
  return for_each_nonzero(from, [&](std::uint64_t offset, std::string_view bytes) {
    return to.write_at(offset, bytes);
  });
}

Result<void> punch_hole(const Fd& file, Extent hole) {
  if (::fallocate(file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  static_cast<off_t>(hole.offset), static_cast<off_t>(hole.length)) != 0) {
    return fail_errno("free a part of {}", file.name());
  }
  return {};
}

std::uint64_t space_taken(const Path& file) {
  struct stat status{};
  return ::stat(file.c_str(), &status) == 0 ? status.st_blocks * S_BLKSIZE : 0;
}

Result<Fd> make_memory_file(const char* name, std::uint64_t size) {
  Fd file(::memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file) return fail_errno("make the memory file {}", name);
  TRY(file.resize(size));
  return file;
}

}  // namespace unclone
