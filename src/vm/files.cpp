#include "vm/files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/text/units.h"
#include "wire/files.h"
#include "wire/image.h"
#include "wire/processes.h"

namespace unclone::vm {
namespace {

/// `read` returns the piece at an offset, which is short only at the end.
template <class Reader>
Result<void> put_pieces(const Guest& guest, const Path& to, mode_t mode, const Reader& read) {
  for (std::uint64_t offset = 0;; offset += wire::kMaxData) {
    const wire::WriteFile request{{to, wire::kRoot}, offset, TRY(read(offset)), mode};
    TRY(guest.call(request));
    if (request.data.size() < wire::kMaxData) return {};
  }
}

Result<void> put_file(const Guest& guest, const Path& from, const Path& to, mode_t mode) {
  const Fd file = TRY(Fd::open(from, O_RDONLY));
  return put_pieces(guest, to, mode, [&](std::uint64_t offset) -> Result<std::string> {
    std::string piece(wire::kMaxData, '\0');
    piece.resize(TRY(file.read_at(offset, piece)));
    return piece;
  });
}

}  // namespace

Result<void> put_bytes(const Guest& guest, const Path& to, std::string_view content, mode_t mode) {
  return put_pieces(guest, to, mode, [&](std::uint64_t offset) {
    return Result<std::string>(content.substr(offset, wire::kMaxData));
  });
}

Result<void> put_entries(const Guest& guest, std::span<const image::TreeEntry> entries) {
  for (const image::TreeEntry& entry : entries) {
    const mode_t mode = entry.mode & ALLPERMS;
    if (S_ISREG(entry.mode)) TRY(put_file(guest, entry.source, entry.to, mode));
    if (S_ISLNK(entry.mode)) TRY(guest.call(wire::MakeLink{{entry.to, wire::kRoot}, entry.source}));
    if (S_ISDIR(entry.mode)) TRY(guest.call(wire::MakeFolder{{entry.to, wire::kRoot}, mode}));
  }
  return {};
}

Result<std::string> get_bytes(const Guest& guest, const Path& from, std::size_t limit) {
  std::string content;
  while (content.size() <= limit) {
    const wire::FileData piece =
        TRY(guest.call(wire::ReadFile{{from, wire::kRoot}, content.size(), wire::kMaxData}));
    content += piece.data;
    if (piece.data.size() < wire::kMaxData) return content;
  }
  return fail(Fault::guest, "the guest's {} is larger than {}", from, format_size(limit));
}

}  // namespace unclone::vm
