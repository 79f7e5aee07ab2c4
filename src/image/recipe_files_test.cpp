#include "image/recipe_files.h"

#include <numeric>

#include "base/text/units.h"
#include "support/testing.h"

namespace unclone::image {
namespace {

/// GNU's header of a sparse file, which says that its map of holes goes on in the next block.
std::string sparse_file_header() {
  std::string block(512, '\0');
  const auto put = [&](std::size_t at, std::string_view text) {
    block.replace(at, text.size(), text);
  };
  put(0, "holes");
  put(100, "0000644");
  put(148, "        ");
  put(156, "S");
  put(257, "ustar  ");
  put(386, "00000000000");
  put(398, "00000000001");
  put(482, "\1");
  put(148, fmt::format("{:06o}", std::accumulate(block.begin(), block.end(), 0)));
  return block;
}

TEST(RecipeFiles, AHeaderWithoutEndIsRefused) {
  const WorkFolder folder = test_folder();
  const std::string header = sparse_file_header();
  std::string more(512, '\0');
  more[504] = 1;
  std::size_t sent = 0;
  const RecipeFiles::Reader read = [&]() -> Result<std::string_view> {
    sent += 512;
    if (sent > 16 * kMiB) return std::string_view();
    return std::string_view(sent == 512 ? header : more);
  };
  EXPECT_THAT(complaint(RecipeFiles::unpack(read, folder.path(), kMiB)),
              HasSubstr("header is larger than"));
  EXPECT_LT(sent, 5 * kMiB);
}

}  // namespace
}  // namespace unclone::image
