#include "agent/processes/group.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io/file.h"
#include "base/text/text.h"

namespace unclone::agent {

Result<Group> Group::child(const char* name) const {
  if (::mkdirat(folder_.get(), name, 0755) != 0 && errno != EEXIST) {
    return fail_errno("make the cgroup {}", name);
  }
  return Group(TRY(open(name, O_RDONLY | O_DIRECTORY)));
}

Result<Fd> Group::open(const char* file, int flags) const {
  Fd opened(::openat(folder_.get(), file, flags | O_CLOEXEC));
  if (!opened) return fail_errno("open the cgroup's {}", file);
  return opened;
}

Result<std::string> Group::read(const char* file) const {
  return TRY(open(file, O_RDONLY)).read_all(kSmallFileLimit);
}

Result<void> Group::write(const char* file, std::string_view text) const {
  return TRY(open(file, O_WRONLY)).write_all(text);
}

Result<std::uint64_t> Group::read_number(const char* file) const {
  const std::string text = TRY(read(file));
  if (const auto number = parse_number<std::uint64_t>(trim(text))) return *number;
  return fail(Fault::guest, "the cgroup's {} is no number", file);
}

Result<void> Group::wait_for(std::string_view state, Deadline deadline) const {
  const Fd events = TRY(open("cgroup.events", O_RDONLY));
  while (TRY(events.read_all(kSmallFileLimit)).find(state) == std::string::npos) {
    if (deadline.passed()) return fail(Fault::timeout, "a process is stuck in the kernel");
    // The kernel spaces its notices 10 ms apart, which is longer than most freezes take.
    pollfd changed{events.get(), POLLPRI, 0};
    ::poll(&changed, 1, 1);
    ::lseek(events.get(), 0, SEEK_SET);
  }
  return {};
}

Result<void> Group::kill(Deadline deadline) const {
  TRY(write("cgroup.kill", "1"));
  return wait_for("populated 0", deadline);
}

}  // namespace unclone::agent
