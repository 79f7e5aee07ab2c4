#include "sandbox/host_keys.h"

#include "base/io/file.h"
#include "base/io/work_folder.h"
#include "base/process/tool.h"
#include "support/testing.h"

namespace unclone::sandbox {
namespace {

// Many rounds, as a number's encoding depends on its top bits.
TEST(HostKeys, OpenSshSignsWithThemAndAgreesOnThePublicKey) {
  const WorkFolder folder = test_folder();
  for (int round = 0; round < 20; ++round) {
    const auto keys = must(make_host_keys());
    ASSERT_FALSE(keys.empty());
    for (const wire::HostKey& key : keys) {
      must(write_file(folder / "key", key.private_key.reveal()));
      EXPECT_EQ(must(run_tool({.arguments = {"ssh-keygen", "-y", "-f", folder / "key"}}, 30s)),
                key.public_key);
      must(run_tool({.arguments = {"sh", "-c",
                                   "ssh-keygen -Y sign -n t -f key </dev/null >signature && "
                                   "ssh-keygen -Y check-novalidate -n t -s signature </dev/null"},
                     .directory = folder.path()},
                    30s));
    }
  }
}

}  // namespace
}  // namespace unclone::sandbox
