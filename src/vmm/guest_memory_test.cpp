#include "vmm/guest_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/text/units.h"
#include "support/testing.h"
#include "vmm/page_map.h"
#include "vmm/verified_image.h"

namespace unclone::vmm {
namespace {

/// This process plays the VMM.
class Mapped : public testing::Test {
 protected:
  void TearDown() override { ::munmap(memory_.data(), memory_.size()); }

  Extent region(std::uint64_t offset, std::uint64_t length) const {
    return {reinterpret_cast<std::uintptr_t>(memory_.data()) + offset, length};
  }

  VerifiedImage image_ = must(
      VerifiedImage::assemble(16 * kMiB, [](const PieceSink& sink) { return sink(0, "shared"); }));
  std::span<char> memory_{static_cast<char*>(::mmap(nullptr, 16 * kMiB, PROT_READ | PROT_WRITE,
                                                    MAP_PRIVATE, image_.file().get(), 0)),
                          16 * kMiB};
};

TEST_F(Mapped, TheImageCannotBeChanged) {
  EXPECT_FALSE(image_.file().write_at(0, "x"));
  EXPECT_FALSE(image_.file().resize(0));
}

TEST_F(Mapped, OnlyWrittenPagesCountAsChangedByEitherMethod) {
  EXPECT_EQ(memory_[0], 's');
  std::vector<Extent> written;
  for (std::uint64_t page = 2; page < 4000; page += 3) {
    memory_[page * kPageSize] = 'w';
    written.push_back({page * kPageSize, kPageSize});
  }
  const GuestMemory found = must(GuestMemory::find(::getpid(), memory_.size()));
  const Pages changed = must(found.read(must(found.changed())));
  EXPECT_EQ(changed.extents(), written);
  EXPECT_EQ(std::ranges::count(changed.bytes(), 'w'), written.size());
  EXPECT_EQ(must(must(PageMap::open(::getpid())).walk(region(0, memory_.size()))), written);
}

TEST_F(Mapped, DataThatZerosWereMappedOverHasChangedAndHolesHaveNot) {
  ASSERT_EQ(::mmap(memory_.data(), 4 * kMiB, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
            memory_.data());
  ::madvise(memory_.data(), 4 * kMiB, MADV_NOHUGEPAGE);
  memory_[kMiB] = 'w';
  const GuestMemory memory(::getpid(), {region(0, 16 * kMiB)});
  EXPECT_EQ(must(memory.changed()), (std::vector<Extent>{{kMiB, kPageSize}}));
  const Pages changed = must(memory.read(must(memory.changed(image_.data()))));
  EXPECT_EQ(changed.extents(), (std::vector<Extent>{{0, kPageSize}, {kMiB, kPageSize}}));
  EXPECT_EQ(changed.bytes().find_first_not_of('\0'), kPageSize);
}

TEST_F(Mapped, ARunOfPagesMaySpanTwoRegionsThatLieApart) {
  const GuestMemory memory(::getpid(), {region(8 * kMiB, kMiB), region(kMiB, kMiB)});
  Pages patch = must(Pages::allocate({{kMiB - kPageSize, 2 * kPageSize}}));
  patch.bytes().front() = 'a';
  patch.bytes().back() = 'z';
  must(memory.write(patch));
  EXPECT_EQ(memory_[(9 * kMiB) - kPageSize], 'a');
  EXPECT_EQ(memory_[kMiB + kPageSize - 1], 'z');
  const Pages changed = must(memory.read(must(memory.changed())));
  EXPECT_EQ(changed.extents(), patch.extents());
  EXPECT_EQ(changed.bytes(), std::as_const(patch).bytes());
}

TEST_F(Mapped, APatchReachesTheMappingAndNotTheImage) {
  Pages patch = must(Pages::allocate({{0, kPageSize}}));
  patch.bytes()[0] = 'p';
  must(must(GuestMemory::find(::getpid(), memory_.size())).write(patch));
  EXPECT_EQ(memory_[0], 'p');
  EXPECT_EQ(must(image_.file().read_all(kGiB)).substr(0, 6), "shared");
  EXPECT_FALSE(must(GuestMemory::find(::getpid(), memory_.size()))
                   .write(must(Pages::allocate({{16 * kMiB, kPageSize}}))));
}

}  // namespace
}  // namespace unclone::vmm
