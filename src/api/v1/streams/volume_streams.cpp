#include "api/v1/streams/volume_streams.h"

#include <sys/stat.h>

#include "api/v1/streams/aside.h"

namespace unclone::api::v1 {
namespace {

/// Its size and the time of its last write.
using FileVersion = std::tuple<std::uint64_t, std::int64_t, std::int64_t>;

Result<FileVersion> version_of(const Fd& file) {
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) return fail_errno("look at the file");
  return FileVersion(status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

// NOLINTNEXTLINE(misc-multiple-inheritance): its callbacks keep it alive
class VolumeDownload final : public http::Source,
                             public std::enable_shared_from_this<VolumeDownload> {
 public:
  VolumeDownload(std::unique_ptr<volume::HeldFile> held, FileVersion version, std::uint64_t offset)
      : held_(std::move(held)), version_(std::move(version)), offset_(offset) {}
  ~VolumeDownload() override { close_aside(std::move(held_)); }

  void next(Deliver deliver) override {
    run_aside([self = shared_from_this()] { return self->read(); }, deliver);
  }

 private:
  Piece read() {
    const std::uint64_t size = std::get<0>(version_);
    if (offset_ >= size) return std::nullopt;
    std::string piece(std::min(size - offset_, 256 * kKiB), '\0');
    const std::size_t got = TRY(held_->file().read_at(offset_, piece));
    if (got < piece.size() || TRY(version_of(held_->file())) != version_)
      return fail(Fault::conflict, "the file was rewritten while it was read");
    offset_ += got;
    return piece;
  }

  std::unique_ptr<volume::HeldFile> held_;
  FileVersion version_;
  std::uint64_t offset_;
};

// NOLINTNEXTLINE(misc-multiple-inheritance): its callbacks keep it alive
class VolumeUpload final : public http::Sink, public std::enable_shared_from_this<VolumeUpload> {
 public:
  VolumeUpload(std::unique_ptr<volume::NewFile> file,
               std::function<Response(const volume::Entry&)> answer)
      : file_(std::move(file)), answer_(std::move(answer)) {}
  ~VolumeUpload() override { close_aside(std::move(file_)); }

  void write(std::string piece, bool last, Taken taken) override {
    run_aside([self = shared_from_this(), piece = std::move(piece),
               last] { return self->take(piece, last); },
              taken);
  }

  void conclude(const Result<void>& outcome, Response& response) override {
    if (outcome && answer_) response = answer_(finished_);
  }

 private:
  Result<void> take(std::string_view piece, bool last) {
    TRY(file_->append(piece));
    if (!last) return {};
    finished_ = TRY(file_->finish());
    file_.reset();
    return {};
  }

  std::unique_ptr<volume::NewFile> file_;
  std::function<Response(const volume::Entry&)> answer_;
  volume::Entry finished_;
};

}  // namespace

Result<Response> send_file(std::unique_ptr<volume::HeldFile> file, std::uint64_t offset) {
  const FileVersion version = TRY(version_of(file->file()));
  return Response{.status = 200,
                  .headers = {{"Content-Type", "application/octet-stream"},
                              {"X-Content-Type-Options", "nosniff"}},
                  .source = std::make_shared<VolumeDownload>(std::move(file), version, offset)};
}

Response receive_file(std::unique_ptr<volume::NewFile> file,
                      std::function<Response(const volume::Entry&)> answer) {
  return {.sink = std::make_shared<VolumeUpload>(std::move(file), std::move(answer))};
}

}  // namespace unclone::api::v1
