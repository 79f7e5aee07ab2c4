#include "vmm/firecracker/capture_filter.h"

#include "base/process/tool.h"
#include "base/text/units.h"
#include "support/testing.h"

namespace unclone::vmm::firecracker {
namespace {

TEST(CaptureFilter, FakesTheLengthOfTheMemoryFileAndNoFlush) {
  const auto succeeds = [](std::vector<std::string> arguments) {
    const Command command{.arguments = std::move(arguments),
                          .seccomp_filter = must(make_capture_filter(kGiB))};
    return run_tool(command, 60s).has_value();
  };
  EXPECT_TRUE(succeeds({"truncate", "--size=1G", "/dev/null"}));
  EXPECT_FALSE(succeeds({"truncate", "--size=1M", "/dev/null"}));
  EXPECT_FALSE(succeeds({"sync", "/dev/null"}));
}

}  // namespace
}  // namespace unclone::vmm::firecracker
