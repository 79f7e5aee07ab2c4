#include "image/disk.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/io/file.h"
#include "base/process/tool.h"
#include "base/text/units.h"
#include "support/testing.h"

namespace unclone::image {
namespace {

TEST(Disk, ALayerIsASoundFileSystemAndOursAgain) {
  const WorkFolder folder = test_folder();
  must(make_blank_disk(folder / "disk", 64 * kMiB, Journal::without));
  must(make_layer(folder / "disk", folder / "layer"));
  must(run_tool({.arguments = {"e2fsck", "-fn", folder / "layer"}}, 60s));
  struct stat status{};
  ::stat((folder / "layer").c_str(), &status);
  EXPECT_EQ(status.st_uid, ::geteuid());
}

TEST(Disk, OneThatWasStillMountedIsRepaired) {
  const WorkFolder folder = test_folder();
  const Path disk = folder / "disk";
  must(make_blank_disk(disk, 8 * kGiB, Journal::without));
  for (const char* damage : {"ssv state 0", "freeb 1"})
    must(run_tool({.arguments = {"debugfs", "-w", "-R", damage, disk}}, 60s));
  const Command check{.arguments = {"e2fsck", "-fn", disk}};
  EXPECT_FALSE(run_tool(check, 60s));
  must(repair_disk(disk));
  must(run_tool(check, 60s));
}

TEST(Disk, ADiskThatTheGuestRuinedMakesNoLayer) {
  const WorkFolder folder = test_folder();
  must(write_file(folder / "disk", std::string(kMiB, 'x')));
  EXPECT_THAT(complaint(make_layer(folder / "disk", folder / "layer")), HasSubstr("Bad magic"));
}

}  // namespace
}  // namespace unclone::image
