// The latest output of a guest's console and of its VMM. A guest may flood it, so it is bounded.
#pragma once

#include <functional>
#include <list>
#include <mutex>
#include <span>
#include <string>

#include "base/io/byte_stream.h"

namespace unclone::vmm {

class Console {
 public:
  static constexpr std::size_t kKept = std::size_t{64} << 10;

  /// `on_halt` runs on the I/O thread, when the guest's kernel says that it has stopped for good.
  explicit Console(std::function<void()> on_halt = [] {}) : on_halt_(std::move(on_halt)) {}

  /// Lines that hold any of `noise` are left out.
  void follow(Fd source, std::span<const std::string_view> noise = {});
  std::string text();

 private:
  std::function<void()> on_halt_;
  std::mutex mutex_;
  std::string text_;
  std::list<ByteStream> sources_;
};

}  // namespace unclone::vmm
