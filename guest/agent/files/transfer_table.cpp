#include "agent/files/transfer_table.h"

#include <fcntl.h>

#include "agent/files/files.h"
#include "agent/files/location.h"
#include "wire/processes.h"

namespace unclone::agent {
namespace {

Failure transfer_has_ended() {
  return fail(Fault::conflict, "the transfer has ended");
}

/// A read lease is given only on a file that nobody has open for writing.
bool is_open_for_writing(const Fd& file) {
  if (::fcntl(file.get(), F_SETLEASE, F_RDLCK) != 0) return errno == EAGAIN;
  ::fcntl(file.get(), F_SETLEASE, F_UNLCK);
  return false;
}

}  // namespace

Result<wire::Written> TransferTable::answer(const wire::WriteFile& request) {
  if (!request.upload) return write_in_place(request).map([] { return wire::Written{}; });
  const wire::Upload& upload = *request.upload;
  std::unique_ptr<NewContent> content;
  if (request.offset == 0) {
    wire::Location target = request.location;
    target.path = upload.target;
    content = TRY(NewContent::begin(target, upload.last));
  } else if (const auto entry = uploads_.extract(upload.transfer)) {
    content = std::move(entry.mapped());
  } else {
    return transfer_has_ended();
  }
  TRY(content->write(request.offset, request.data));
  if (upload.last) {
    TRY(content->finish(upload.mode, request.attributes));
  } else {
    uploads_[upload.transfer] = std::move(content);
  }
  return wire::Written{.as_upload = true};
}

Result<wire::FileData> TransferTable::answer(const wire::ReadFile& request) {
  if (request.download && !request.download->first) {
    const auto found = downloads_.find(request.download->transfer);
    if (found == downloads_.end()) return transfer_has_ended();
    return read(found->second, request);
  }
  return at_location(request.location, [&](const Path& path) -> Result<wire::FileData> {
    Source source{TRY(open_plain_file(path, O_RDONLY))};
    if (request.download && ::fstat(source.file.get(), &source.status) != 0)
      return fail_errno("examine {}", path);
    source.has_writer = request.download && is_open_for_writing(source.file);
    wire::FileData piece = TRY(read(source, request));
    if (request.download && piece.data.size() == request.length)
      downloads_[request.download->transfer] = std::move(source);
    return piece;
  });
}

Result<wire::FileData> TransferTable::read(const Source& source, const wire::ReadFile& request) {
  wire::FileData piece{std::string(std::min<std::size_t>(request.length, wire::kMaxData), '\0')};
  piece.data.resize(TRY(source.file.read_at(request.offset, piece.data)));
  struct stat now{};
  if (!request.download || ::fstat(source.file.get(), &now) != 0) return piece;
  const struct stat& then = source.status;
  // What was appended meanwhile is left out, or a file that grows fast would never end.
  if (const std::uint64_t end = then.st_size; now.st_size > then.st_size)
    piece.data.resize(std::min(piece.data.size(), end - std::min(end, request.offset)));
  // A writer can set the time back, but not the time of the change, which a rename also sets.
  piece.unchanged = !source.has_writer && now.st_size == then.st_size &&
                    now.st_ctim.tv_sec == then.st_ctim.tv_sec &&
                    now.st_ctim.tv_nsec == then.st_ctim.tv_nsec;
  return piece;
}

Result<wire::Done> TransferTable::answer(const wire::EndTransfer& request) {
  uploads_.erase(request.transfer);
  downloads_.erase(request.transfer);
  return {};
}

}  // namespace unclone::agent
