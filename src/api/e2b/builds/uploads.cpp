#include "api/e2b/builds/uploads.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "api/v1/streams/aside.h"
#include "base/io/file.h"
#include "base/random.h"

namespace unclone::api::builder {
namespace {

Path uploads_folder(const config::Settings& host) {
  return host.home / "uploads";
}

struct StoredUpload {
  Path file;
  std::uint64_t size = 0;
  std::chrono::seconds unused{};
};

/// With those that are still arriving. The longest unused is the first.
Result<std::vector<StoredUpload>> list_uploads(const Path& folder) {
  std::vector<StoredUpload> found;
  for (const std::string& name : TRY(list_folder(folder))) {
    struct stat status{};
    if (::stat((folder / name).c_str(), &status) != 0) continue;
    found.push_back({folder / name, static_cast<std::uint64_t>(status.st_size),
                     std::chrono::seconds(wall_clock_ms() / 1000 - status.st_mtim.tv_sec)});
  }
  std::ranges::sort(found, std::greater(), &StoredUpload::unused);
  return found;
}

/// A file of its full size from the start, so that it counts against the tenant's limit.
class PartialUpload {
 public:
  PartialUpload(Path name, std::uint64_t size, service::DiskSpace::Claim claim)
      : name_(std::move(name)),
        partial_(name_.native() + '.' + to_hex(random_bytes(8))),
        left_(size),
        claim_(std::move(claim)) {}
  PartialUpload(const PartialUpload&) = delete;
  PartialUpload& operator=(const PartialUpload&) = delete;
  ~PartialUpload() { best_effort(remove_tree(partial_)); }

  Result<void> create() {
    file_ = TRY(Fd::open(partial_, O_WRONLY | O_CREAT | O_EXCL));
    return file_.resize(left_);
  }

  Result<void> take(std::string_view piece, bool last) {
    if (piece.size() > left_ || (last && piece.size() < left_))
      return fail(Fault::invalid, "the body is not as long as its Content-Length");
    left_ -= piece.size();
    TRY(file_.write_all(piece));
    return last ? publish(partial_, name_) : Result<void>();
  }

 private:
  Path name_;
  Path partial_;
  Fd file_;
  std::uint64_t left_;
  service::DiskSpace::Claim claim_;
};

// NOLINTNEXTLINE(misc-multiple-inheritance): its callbacks keep it alive
class UploadSink final : public http::Sink, public std::enable_shared_from_this<UploadSink> {
 public:
  explicit UploadSink(std::unique_ptr<PartialUpload> file) : file_(std::move(file)) {}
  ~UploadSink() override { v1::close_aside(std::move(file_)); }

  void write(std::string piece, bool last, Taken taken) override {
    v1::run_aside([self = shared_from_this(), piece = std::move(piece),
                   last] { return self->file_->take(piece, last); },
                  taken);
  }

 private:
  std::unique_ptr<PartialUpload> file_;
};

}  // namespace

Uploads::Uploads(const config::Settings& host, const std::string& tenant)
    : folder_(uploads_folder(host) / tenant), largest_(host.max_image_size) {}

bool Uploads::has(const std::string& hash) const {
  return ::utimensat(AT_FDCWD, (folder_ / hash).c_str(), nullptr, 0) == 0;
}

Result<Fd> Uploads::open(const std::string& hash) const {
  if (has(hash)) return Fd::open(folder_ / hash, O_RDONLY);
  return fail(Fault::not_found, "its files were not uploaded, or are no longer kept; build again");
}

Result<std::shared_ptr<http::Sink>> Uploads::receive(const std::string& hash, std::uint64_t size,
                                                     service::DiskSpace& disk) const {
  if (size > largest_) {
    return fail(Fault::too_large, "the files hold more than max_image_size, which is {}",
                format_size(largest_));
  }
  static std::mutex counting;
  const std::scoped_lock lock(counting);
  TRY(make_folders(folder_));
  TRY(make_room(size));
  auto file = std::make_unique<PartialUpload>(folder_ / hash, size, TRY(disk.admit(size)));
  TRY(file->create());
  return std::make_shared<UploadSink>(std::move(file));
}

Result<void> Uploads::make_room(std::uint64_t size) const {
  const std::vector<StoredUpload> stored = TRY(list_uploads(folder_));
  std::size_t count = stored.size();
  for (const StoredUpload& upload : stored) size += upload.size;
  for (const StoredUpload& upload : stored) {
    if (size <= largest_ && count < kMostFiles) break;
    if (upload.unused < kShortestKept) {
      return fail(Fault::over_quota,
                  "the uploads that builds used in the last hour may be {} files, and hold "
                  "max_image_size, which is {}",
                  kMostFiles, format_size(largest_));
    }
    TRY(remove_tree(upload.file));
    size -= upload.size;
    --count;
  }
  return {};
}

Result<void> Uploads::expire(const config::Settings& host) {
  if (!path_exists(uploads_folder(host))) return {};
  for (const std::string& tenant : TRY(list_folder(uploads_folder(host)))) {
    for (const StoredUpload& upload : TRY(list_uploads(uploads_folder(host) / tenant))) {
      if (upload.unused > kLongestKept) TRY(remove_tree(upload.file));
    }
  }
  return {};
}

}  // namespace unclone::api::builder
