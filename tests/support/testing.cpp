#include "support/testing.h"

#include <unistd.h>

#include "base/io/work_folder.h"

namespace unclone {

WorkFolder test_folder() {
  return must(
      WorkFolder::create(Path(testing::TempDir()) / fmt::format("unclone-tests-{}", ::getuid())));
}

}  // namespace unclone
