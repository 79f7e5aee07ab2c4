#include "vmm/verified_image.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/text/units.h"
#include "stream/streamed_file.h"

namespace unclone::vmm {
namespace {

constexpr int kAllSeals = F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL;

}  // namespace

bool leads_to_memory_file(const Path& link, std::string_view name) {
  std::error_code ignored;
  const Path target = std::filesystem::read_symlink(link, ignored);
  return target == fmt::format("/memfd:{} (deleted)", name) || target == Path("/") / name;
}

Result<VerifiedImage> VerifiedImage::assemble(std::uint64_t size, const Source& source) {
  Fd file = TRY(make_memory_file(kMemoryFileName, size));
  TRY(source([&](std::uint64_t offset, std::string_view bytes) -> Result<void> {
    if (offset > size || bytes.size() > size - offset) {
      return fail(Fault::damaged, "a piece lies outside the guest's memory");
    }
    return file.write_at(offset, bytes);
  }));
  return seal(std::move(file));
}

Result<VerifiedImage> VerifiedImage::seal(Fd file) {
  if (::fcntl(file.get(), F_ADD_SEALS, kAllSeals) != 0) return fail_errno("seal a memory image");
  return adopt(std::move(file));
}

Result<VerifiedImage> VerifiedImage::blank(std::uint64_t size) {
  return assemble(size, [](const PieceSink&) { return Result<void>(); });
}

Result<VerifiedImage> VerifiedImage::adopt(Fd file) {
  const int seals = ::fcntl(file.get(), F_GET_SEALS);
  if ((seals < 0 || (seals & kAllSeals) != kAllSeals) && !stream::is_streamed(file))
    return fail(Fault::damaged, "the memory image is not sealed");
  const std::uint64_t size = TRY(file.size());
  std::vector<Extent> data = TRY(data_extents(file));
  VerifiedImage image(std::move(file), size, std::move(data));
  image.is_streamed_ = stream::is_streamed(image.file_);
  return image;
}

std::optional<Error> VerifiedImage::trouble() const {
  if (!is_streamed_) return std::nullopt;
  const Result<stream::Status> status = stream::status_of(file_);
  if (!status) return status.error();
  if (status->complete()) return std::nullopt;
  if (!status->failure) {
    return Error{Fault::timeout,
                 fmt::format("only {} of its {} of memory have come from the store",
                             format_size(status->arrived), format_size(status->total))};
  }
  return Error{status->failure->fault,
               "its memory could not be fetched: " + status->failure->message};
}

std::optional<std::uint64_t> VerifiedImage::failed_reads() const {
  if (!is_streamed_) return std::nullopt;
  const Result<stream::Status> status = stream::status_of(file_);
  if (!status || status->complete()) return std::nullopt;
  return status->failed_reads;
}

Result<void> VerifiedImage::wait_for_all() const {
  if (!trouble()) return {};
  const Result<void> read =
      for_each_nonzero(file_, [](std::uint64_t, std::string_view) { return Result<void>(); });
  return read ? read : Failure(trouble().value_or(read.error()));
}

std::uint64_t VerifiedImage::resident() const {
  if (is_streamed_) {
    // The kernel's copy, and the server's compressed one.
    std::uint64_t bytes = 0;
    for (const Extent& extent : data_) bytes += extent.length;
    return bytes + (bytes / 2);
  }
  struct stat status{};
  return ::fstat(file_.get(), &status) == 0 ? status.st_blocks * S_BLKSIZE : size_;
}

}  // namespace unclone::vmm
