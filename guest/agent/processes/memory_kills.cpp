#include "agent/processes/memory_kills.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>

namespace unclone::agent {

MemoryKills::MemoryKills() : log_(Fd::open("/dev/kmsg", O_RDONLY | O_NONBLOCK).value_or(Fd())) {
  ::lseek(log_.get(), 0, SEEK_END);
}

bool MemoryKills::include(std::optional<pid_t> pid) const {
  constexpr int kMostRecords = 10'000;
  const std::string mark = pid ? fmt::format(": Killed process {} ", *pid) : ": Killed process ";
  std::array<char, 8192> record{};
  for (int count = 0; count < kMostRecords; ++count) {
    const ssize_t size = ::read(log_.get(), record.data(), record.size());
    // Older records have been overwritten, and the next read goes on with those that are left.
    if (size < 0 && errno == EPIPE) continue;
    if (size <= 0) break;
    if (std::string_view(record.data(), size).find(mark) != std::string_view::npos) return true;
  }
  return false;
}

}  // namespace unclone::agent
