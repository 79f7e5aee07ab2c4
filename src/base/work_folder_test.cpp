#include "base/work_folder.h"

#include "base/file.h"
#include "support/testing.h"

namespace unclone {
namespace {

TEST(WorkFolder, AnAbandonedOneIsSweptAndOneInUseIsNot) {
  const WorkFolder parent = test_folder();
  const WorkFolder in_use = must(WorkFolder::create(parent.path()));
  must(make_folders(parent / "0123456789abcdef/deep"));
  must(make_folders(parent / "the user's own"));
  must(WorkFolder::create(parent.path()));
  EXPECT_THAT(must(list_folder(parent.path())),
              testing::ElementsAre(in_use.path().filename(), "the user's own"));
}

}  // namespace
}  // namespace unclone
