#include "disk/plain_disk.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>

namespace unclone::disk {
namespace {

class PlainDisk final : public Disk {
 public:
  PlainDisk(Path file, Path work) : file_(std::move(file)), work_(std::move(work)) {}

  Result<void> fill(const delta::Stack& content) override {
    const Fd file = TRY(Fd::open(file_, O_WRONLY));
    const std::uint64_t size = std::max(TRY(file.size()), content.size());
    TRY(content.copy_to(file));
    return file.resize(size);
  }

  Result<void> sync() override {
    for (const Path& path : {file_, file_.parent_path()}) TRY(TRY(Fd::open(path, O_RDONLY)).sync());
    return {};
  }

  Result<delta::Stack> seal(bool stays_paused) override {
    Fd file = TRY(Fd::open(file_, O_RDONLY));
    if (stays_paused) return delta::stack_of_file(std::move(file));
    const Extents whole = {{0, TRY(file.size())}};
    delta::Delta copy = TRY(delta::Delta::on_disk(work_, whole[0].length));
    TRY(copy_sparse(file, copy.file));
    return delta::Stack{{TRY(std::move(copy).finish(whole))}};
  }

  Result<void> replace(const delta::Stack& /*merged*/) override { return {}; }

  /// The next write sets the time again.
  Result<Extents> mark() override {
    const Fd file = TRY(Fd::open(file_, O_WRONLY));
    const std::array<timespec, 2> never{};
    if (::futimens(file.get(), never.data()) != 0) return fail_errno("mark {}", file_);
    return data_extents(file);
  }

  Result<void> discard(const Extents& blocks) override {
    const Fd file = TRY(Fd::open(file_, O_WRONLY));
    struct stat status{};
    if (::fstat(file.get(), &status) != 0) return fail_errno("look at {}", file_);
    if (status.st_mtime != 0) return {};
    for (const Extent& run : blocks) TRY(punch_hole(file, run));
    return {};
  }

  Usage usage() const override {
    struct stat status{};
    if (::stat(file_.c_str(), &status) != 0) return {};
    const std::uint64_t used = status.st_blocks * S_BLKSIZE;
    return {static_cast<std::uint64_t>(status.st_size), used, 0, used,
            static_cast<std::uint64_t>((status.st_mtim.tv_sec * 1'000'000'000) +
                                       status.st_mtim.tv_nsec)};
  }

 private:
  Path file_;
  Path work_;
};

}  // namespace

std::unique_ptr<Disk> open_plain_disk(Path file, Path work) {
  return std::make_unique<PlainDisk>(std::move(file), std::move(work));
}

}  // namespace unclone::disk
