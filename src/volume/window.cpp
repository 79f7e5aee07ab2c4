#include "volume/window.h"

#include "base/text/units.h"

namespace unclone::volume {

Result<Window> Window::of(GuestMemory memory, const wire::VolumesAttached& attached) {
  if (attached.window.size() != wire::kWindowSize / wire::kWindowPage)
    return fail(Fault::guest, "the guest's window for volumes has the wrong size");
  Window window;
  // What does not fit below the devices lies from 4 GiB on.
  const std::uint64_t gap = attached.end_of_memory - memory.size;
  for (const std::uint64_t page : attached.window) {
    const std::uint64_t address = page * wire::kWindowPage;
    const std::uint64_t offset = address < 4 * kGiB ? address : address - gap;
    if (offset >= memory.size || offset % wire::kWindowPage != 0)
      return fail(Fault::guest, "the guest's window for volumes is not in its memory");
    window.pages_.push_back(offset);
  }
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
