#include "volume/window.h"

namespace unclone::volume {

Result<Window> Window::of(GuestMemory memory, std::span<const std::uint64_t> physical_pages) {
  if (physical_pages.size() != wire::kWindowSize / wire::kWindowPage)
    return fail(Fault::guest, "the guest's window for volumes has the wrong size");
  Window window;
  for (const std::uint64_t page : physical_pages) window.pages_.push_back(TRY(memory.locate(page)));
  window.memory_ = std::move(memory);
  return window;
}

template <class Copy>
Result<void> Window::for_each_run(std::size_t start, std::size_t size, const Copy& copy) const {
  constexpr std::size_t kPage = wire::kWindowPage;
  if (start > wire::kWindowSize || size > wire::kWindowSize - start)
    return fail(Fault::guest, "the guest's request lies outside its window");
  for (std::size_t at = start, end = start + size; at < end;) {
    std::size_t next = (at / kPage) + 1;
    while (next * kPage < end && pages_[next] == pages_[next - 1] + kPage) ++next;
    const std::size_t length = std::min(end, next * kPage) - at;
    TRY(copy(pages_[at / kPage] + (at % kPage), at - start, length));
    at += length;
  }
  return {};
}

Result<std::string> Window::read(std::size_t start, std::size_t size) const {
  std::string bytes(std::min(size, wire::kWindowSize), '\0');
  TRY(for_each_run(start, size, [&](std::uint64_t offset, std::size_t done, std::size_t length) {
    return memory_.read(offset, std::span(bytes).subspan(done, length));
  }));
  return bytes;
}

Result<void> Window::write(std::size_t start, std::string_view bytes) const {
  return for_each_run(start, bytes.size(),
                      [&](std::uint64_t offset, std::size_t done, std::size_t length) {
                        return memory_.write(offset, bytes.substr(done, length));
                      });
}

}  // namespace unclone::volume
