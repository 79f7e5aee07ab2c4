#include "renew/snakeoil.h"

#include <sys/stat.h>

#include "renew/open_file.h"

namespace unclone::renew {
namespace {

bool is_regular(const char* path) {
  struct stat status{};
  return ::lstat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/// Synced, or a boot after a crash would find the parent's.
Result<void> rewrite_on_disk(const char* path, std::string_view content) {
  const OpenFile file = TRY(OpenFile::open(path));
  TRY(file.replace(content));
  return file.fd().sync();
}

}  // namespace

bool has_snakeoil() {
  return is_regular(wire::kSnakeoilKey);
}

Result<void> replace_snakeoil(const wire::PlaceCertificate& fresh) {
  TRY(rewrite_on_disk(wire::kSnakeoilKey, fresh.key.reveal()));
  if (!is_regular(wire::kSnakeoilCertificate)) return {};
  std::error_code exists;
  std::filesystem::create_symlink(Path(wire::kSnakeoilCertificate).filename(), wire::kSnakeoilLink,
                                  exists);
  return rewrite_on_disk(wire::kSnakeoilCertificate, fresh.certificate);
}

}  // namespace unclone::renew
