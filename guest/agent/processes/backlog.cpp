#include "agent/processes/backlog.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

namespace unclone::agent {

std::uint64_t Backlog::room(std::optional<std::uint64_t> needed_from) const {
  return kCapacity - (end_ - std::clamp(needed_from.value_or(end_), start(), end_));
}

bool Backlog::has_room(std::optional<std::uint64_t> needed_from) const {
  return source_ && room(needed_from) > 0;
}

void Backlog::fill(std::optional<std::uint64_t> needed_from) {
  constexpr std::uint64_t kSmallestRead = 1024;
  constexpr std::uint64_t kLargestRead = std::uint64_t{64} << 10;
  if (!has_room(needed_from)) return;
  const std::uint64_t at = end_ % kCapacity;
  const std::uint64_t wanted =
      std::min({room(needed_from), kCapacity - at, std::clamp(end_, kSmallestRead, kLargestRead)});
  if (ring_.size() < at + wanted) ring_.resize(at + wanted);
  const ssize_t got = ::read(source_.get(), &ring_[at], wanted);
  if (got > 0) {
    end_ += got;
  } else if (got == 0 || errno != EAGAIN) {
    source_ = Fd();
  }
}

void Backlog::note_exit() {
  pollfd state{source_.get(), POLLIN, 0};
  ::poll(&state, 1, 0);
  if ((state.revents & POLLHUP) != 0)
    return;  // Nobody else writes: the output ends with the stream.
  int unread = 0;
  if (source_) ::ioctl(source_.get(), FIONREAD, &unread);
  last_ = end_ + unread;
}

bool Backlog::complete_at(std::uint64_t position) const {
  return (last_ && position >= *last_) || (!source_ && position >= end_);
}

std::string Backlog::read(std::uint64_t& position, std::size_t limit) const {
  position = std::clamp(position, start(), end_);
  const std::uint64_t count = std::min<std::uint64_t>(limit, end_ - position);
  std::string bytes = ring_.substr(position % kCapacity, count);
  bytes.append(ring_, 0, count - bytes.size());
  position += count;
  return bytes;
}

}  // namespace unclone::agent
