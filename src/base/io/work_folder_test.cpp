#include "base/io/work_folder.h"

#include "base/io/file.h"
#include "support/testing.h"

namespace unclone {
namespace {

TEST(WorkFolder, AnAbandonedOneIsSweptAndOneInUseIsNot) {
  const WorkFolder folder = test_folder();
  const Path parent = folder / "parent";
  const WorkFolder in_use = must(WorkFolder::create(parent));
  must(make_folders(parent / "0123456789abcdef/deep"));
  must(make_folders(parent / "the user's own"));
  must(WorkFolder::create(parent));
  EXPECT_THAT(must(list_folder(parent)),
              testing::ElementsAre(in_use.path().filename(), "the user's own"));
}

}  // namespace
}  // namespace unclone
