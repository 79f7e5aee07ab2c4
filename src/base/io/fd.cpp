#include "base/io/fd.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

namespace unclone {

void Fd::close(int number) {
  if (number >= 0) ::close(number);
}

Result<Fd> Fd::open(const Path& path, int flags, mode_t mode) {
  const int number = ::open(path.c_str(), flags | O_CLOEXEC, mode);
  if (number < 0) return fail_errno("open {}", path);
  return Fd(number);
}

Path Fd::proc_path() const {
  return fmt::format("/proc/self/fd/{}", number_);
}

std::string Fd::name() const {
  const int saved = errno;
  std::error_code ignored;
  std::string name = std::filesystem::read_symlink(proc_path(), ignored).string();
  errno = saved;
  return name;
}

Result<std::uint64_t> Fd::size() const {
  struct stat status{};
  if (::fstat(number_, &status) != 0) return fail_errno("examine {}", name());
  return status.st_size;
}

Result<void> Fd::resize(std::uint64_t size) const {
  if (::ftruncate(number_, static_cast<off_t>(size)) != 0) return fail_errno("resize {}", name());
  return {};
}

Result<void> Fd::sync() const {
  if (::fsync(number_) != 0) return fail_errno("flush {}", name());
  return {};
}

Result<void> Fd::write_all(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = ::write(number_, bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) return fail_errno("write {}", name());
    bytes.remove_prefix(written);
  }
  return {};
}

Result<void> Fd::write_at(std::uint64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written =
        ::pwrite(number_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) return fail_errno("write {}", name());
    bytes.remove_prefix(written);
    offset += written;
  }
  return {};
}

Result<std::size_t> Fd::read_at(std::uint64_t offset, std::span<char> buffer) const {
  std::size_t filled = 0;
  while (filled < buffer.size()) {
    const ssize_t got = ::pread(number_, buffer.data() + filled, buffer.size() - filled,
                                static_cast<off_t>(offset + filled));
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) return fail_errno("read {}", name());
    if (got == 0) break;
    filled += got;
  }
  return filled;
}

Result<std::string> Fd::read_all(std::size_t limit) const {
  std::string content;
  std::array<char, 4096> buffer{};
  for (;;) {
    const ssize_t got = ::read(number_, buffer.data(), buffer.size());
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) return fail_errno("read {}", name());
    if (got == 0) return content;
    content.append(buffer.data(), got);
    if (content.size() > limit) {
      return fail(Fault::invalid, "{} is larger than the limit of {} bytes", name(), limit);
    }
  }
}

Result<Pipe> Pipe::create() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno("make a pipe");
  return Pipe{Fd(ends[0]), Fd(ends[1])};
}

void set_nonblocking(const Fd& fd) {
  ::fcntl(fd.get(), F_SETFL, ::fcntl(fd.get(), F_GETFL) | O_NONBLOCK);
}

}  // namespace unclone
