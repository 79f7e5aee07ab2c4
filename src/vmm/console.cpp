#include "vmm/console.h"

namespace unclone::vmm {

void Console::follow(Fd source) {
  sources_.emplace_back(std::move(source), [this](std::string_view bytes) {
    const std::scoped_lock lock(mutex_);
    text_ += bytes;
    if (text_.size() > 2 * kKept) text_.erase(0, text_.size() - kKept);
    return true;
  });
}

std::string Console::text() {
  for (Link& source : sources_) source.catch_up();
  const std::scoped_lock lock(mutex_);
  return text_.substr(text_.size() - std::min(text_.size(), kKept));
}

}  // namespace unclone::vmm
