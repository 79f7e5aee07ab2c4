#include "agent/volumes/window.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include <memory>

#include "base/io/file.h"
#include "base/text/text.h"

namespace unclone::agent {
namespace {

Result<std::uint64_t> find_end_of_memory() {
  // Lines such as "100000000-13fffffff : System RAM", in order.
  const std::string map = TRY(read_file("/proc/iomem"));
  const std::string_view before = std::string_view(map).substr(0, map.rfind(" : System RAM"));
  if (const auto last = parse_number<std::uint64_t>(before.substr(before.rfind('-') + 1), 16))
    return *last + 1;
  return fail(Fault::internal, "the kernel does not say where its memory ends");
}

}  // namespace

Result<Window> Window::make() {
  constexpr std::size_t kHugePage = std::size_t{2} << 20;
  constexpr std::size_t kSize = (wire::kWindowSize + kHugePage - 1) / kHugePage * kHugePage;
  constexpr std::uint64_t kFrameNumber = (std::uint64_t{1} << 55) - 1;
  std::size_t room = kSize + kHugePage;
  void* start = ::mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return fail_errno("make room for volumes");
  std::align(kHugePage, kSize, start, room);
  // After a fork, a write would move a page.
  if (::madvise(start, kSize, MADV_DONTFORK) != 0 || ::mlock(start, kSize) != 0)
    return fail_errno("lock the room for volumes");
  // The host copies a run of pages at a time. This advice works in a small guest too.
  constexpr int kCollapseIntoHugePages = 25;
  ::madvise(start, kSize, kCollapseIntoHugePages);

  // The kernel does move locked pages, but none that a pipe refers to.
  Window window{{static_cast<char*>(start), wire::kWindowSize}, {}, TRY(Pipe::create())};
  const iovec all{start, wire::kWindowSize};
  const int pipe = window.pin.write_end.get();
  if (::fcntl(pipe, F_SETPIPE_SZ, kSize) < 0 ||
      std::cmp_not_equal(::vmsplice(pipe, &all, 1, SPLICE_F_NONBLOCK), wire::kWindowSize)) {
    return fail_errno("pin the room for volumes");
  }

  std::vector<std::uint64_t>& pages = window.physical_pages;
  pages.resize(wire::kWindowSize / wire::kWindowPage);
  TRY(TRY(Fd::open("/proc/self/pagemap", O_RDONLY))
          .read_at(reinterpret_cast<std::uintptr_t>(start) / wire::kWindowPage * sizeof pages[0],
                   {reinterpret_cast<char*>(pages.data()), pages.size() * sizeof pages[0]}));
  for (std::uint64_t& page : pages) {
    page &= kFrameNumber;
    if (page == 0) return fail(Fault::internal, "the kernel does not say where a page is");
  }
  window.end_of_memory = TRY(find_end_of_memory());
  return window;
}

}  // namespace unclone::agent
