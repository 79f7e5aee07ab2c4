#include "agent/files/plain_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/io/fd.h"
#include "base/io/file.h"

namespace unclone::agent {

std::string read_plain_file(const Path& path) {
  const Result<Fd> file = Fd::open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  struct stat status{};
  if (!file || ::fstat(file->get(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return file->read_all(kSmallFileLimit).value_or("");
}

Result<void> put_plain_file(const Path& path, std::string_view content) {
  struct stat status{};
  const bool is_plain = ::lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
  if (is_plain && read_plain_file(path) == content) return {};
  TRY(remove_tree(path));
  return write_file(path, content, 0644);
}

}  // namespace unclone::agent
