// An owned file descriptor, and whole reads and writes on one.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include "base/result.h"

namespace unclone {

class Fd {
 public:
  Fd() = default;
  explicit Fd(int number) : number_(number) {}
  Fd(Fd&& other) noexcept : number_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    close(std::exchange(number_, other.release()));
    return *this;
  }
  ~Fd() { close(number_); }

  /// Opens `path`. The descriptor is always close-on-exec.
  static Result<Fd> open(const Path& path, int flags, mode_t mode = 0600);

  int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }
  explicit operator bool() const { return number_ >= 0; }

  /// A name through which this process can open the same file again.
  Path proc_path() const;
  /// The file's name, for messages. Leaves errno as it is.
  std::string name() const;

  Result<std::uint64_t> size() const;
  Result<void> resize(std::uint64_t size) const;
  Result<void> sync() const;
  Result<void> write_all(std::string_view bytes) const;
  Result<void> write_at(std::uint64_t offset, std::string_view bytes) const;
  /// Fills `buffer`, or as much of it as the file has.
  Result<std::size_t> read_at(std::uint64_t offset, std::span<char> buffer) const;
  /// Reads from the current position to the end, and refuses more than `limit` bytes.
  Result<std::string> read_all(std::size_t limit) const;

 private:
  static void close(int number);

  int number_ = -1;
};

struct Pipe {
  static Result<Pipe> create();

  Fd read_end;
  Fd write_end;
};

void set_nonblocking(const Fd& fd);

}  // namespace unclone
