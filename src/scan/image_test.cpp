#include "scan/image.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/io/pages.h"
#include "base/text/units.h"
#include "scan/issued/issued.h"
#include "scan/scanner.h"
#include "support/testing.h"

namespace unclone::scan {
namespace {

TEST(ScanImage, SearchingAMemoryFileAllocatesNoneOfItsHoles) {
  const Fd file = must(make_memory_file("image", (64 * kGiB) + 13));
  must(file.write_at(8 * kPageSize, "first"));
  must(file.write_at(64 * kGiB, "the last page"));
  const auto blocks = [&] {
    struct stat status{};
    ::fstat(file.get(), &status);
    return status.st_blocks;
  };
  const auto before = blocks();
  const Image image = must(Image::map(file));
  const std::array<std::string_view, 1> values{"the last page"};
  EXPECT_EQ(must(find_issued(image, values)).at(0).pieces.at(0), (Extent{64 * kGiB, 13}));
  EXPECT_TRUE(must(must(Scanner::compile()).scan(image)).clean());
  EXPECT_EQ(blocks(), before);
}

TEST(ScanImage, AnEmptyFileIsAnImageAndAFolderIsNot) {
  EXPECT_EQ(must(Image::map(must(make_memory_file("image", 0)))).data_size(), 0);
  const WorkFolder folder = test_folder();
  EXPECT_THAT(complaint(Image::map(must(Fd::open(folder.path(), O_RDONLY)))),
              HasSubstr("not a regular file"));
}

TEST(ScanImage, PagesHideWhatTheyAreLaidOver) {
  check_property([](std::uint16_t in_file, std::uint16_t patched) {
    std::string expected(16 * kPageSize, '\0');
    const Fd file = must(make_memory_file("image", expected.size()));
    std::vector<Extent> extents;
    for (std::size_t page = 0; page < 16; ++page) {
      if (((in_file >> page) & 1) != 0) {
        const std::string bytes(kPageSize, static_cast<char>('a' + page));
        must(file.write_at(page * kPageSize, bytes));
        expected.replace(page * kPageSize, kPageSize, bytes);
      }
      if (((patched >> page) & 1) != 0) extents.push_back({page * kPageSize, kPageSize});
    }
    Pages pages = must(Pages::allocate(extents));
    for (std::size_t index = 0; index < extents.size(); ++index) {
      const std::string bytes(kPageSize, static_cast<char>('A' + index));
      bytes.copy(&pages.bytes()[index * kPageSize], kPageSize);
      expected.replace(extents[index].offset, kPageSize, bytes);
    }
    std::vector<Region> upper;
    must(pages.for_each([&](std::uint64_t offset, std::string_view bytes) {
      upper.push_back({offset, bytes});
      return Result<void>();
    }));
    const Image image = must(Image::map(file)).with(Image(upper), pages.extents());
    std::string scratch(expected.size(), '?');
    RC_ASSERT(image.view({0, expected.size()}, scratch) == expected);
  });
}

}  // namespace
}  // namespace unclone::scan
