// The recent output of one stream of a process, addressed by position since its start.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/io/fd.h"

namespace unclone::agent {

class Backlog {
 public:
  static constexpr std::uint64_t kCapacity = std::uint64_t{512} << 10;

  explicit Backlog(Fd source) : source_(std::move(source)) {}

  /// `needed_from` is the position of the slowest reader, if there is a reader. No byte from there
  /// on is dropped: when the backlog is full, the source waits.
  bool has_room(std::optional<std::uint64_t> needed_from) const;
  void fill(std::optional<std::uint64_t> needed_from);
  const Fd& source() const { return source_; }

  /// The process has ended. Its children may hold the stream open, so what counts as its output
  /// ends with what it left unread.
  void note_exit();
  /// Whether a reader at `position` has had all of that.
  bool complete_at(std::uint64_t position) const;

  /// Returns up to `limit` bytes, and moves `position` past them. A position that is no longer
  /// kept moves to the oldest that is.
  std::string read(std::uint64_t& position, std::size_t limit) const;
  std::uint64_t start() const { return end_ - std::min(end_, kCapacity); }
  std::uint64_t end() const { return end_; }

 private:
  std::uint64_t room(std::optional<std::uint64_t> needed_from) const;

  Fd source_;
  /// Position p is at p % kCapacity. Grows on demand.
  std::string ring_;
  std::uint64_t end_ = 0;
  std::optional<std::uint64_t> last_;
};

}  // namespace unclone::agent
