#include "vmm/console.h"

#include <algorithm>

namespace unclone::vmm {
namespace {

/// The last words of kernel/reboot.c.
bool ends_with_halt(std::string_view text) {
  return text.ends_with("] reboot: Power down\r\n") ||
         text.ends_with("] reboot: System halted\r\n") ||
         text.ends_with("] reboot: Power off not available: System halted instead\r\n");
}

}  // namespace

void Console::follow(Fd source, std::span<const std::string_view> noise) {
  sources_.emplace_back(
      std::move(source), [this, noise, line = std::string()](std::string_view bytes) mutable {
        const std::scoped_lock lock(mutex_);
        while (!noise.empty() && !bytes.empty()) {
          const std::size_t length = std::min(bytes.find('\n'), bytes.size() - 1) + 1;
          line += bytes.substr(0, length);
          bytes.remove_prefix(length);
          if (!line.ends_with('\n') && line.size() < kKept) break;
          const auto in_line = [&](std::string_view words) {
            return line.find(words) != std::string::npos;
          };
          if (std::ranges::none_of(noise, in_line)) text_ += line;
          line.clear();
        }
        text_ += bytes;
        if (ends_with_halt(text_)) on_halt_();
        if (text_.size() > 2 * kKept) text_.erase(0, text_.size() - kKept);
        return true;
      });
}

std::string Console::text() {
  for (ByteStream& source : sources_) source.catch_up();
  const std::scoped_lock lock(mutex_);
  return text_.substr(text_.size() - std::min(text_.size(), kKept));
}

}  // namespace unclone::vmm
