#include <unistd.h>

#include "base/io/file.h"
#include "base/io/sparse.h"
#include "base/io/wait.h"
#include "base/process/child.h"
#include "base/process/tool.h"
#include "support/testing.h"
#include "vmm/celled_vm.h"
#include "vmm/qemu/arguments.h"
#include "vmm/verified_image.h"
#include "vmm/vmm.h"
#include "wire/network.h"

namespace unclone::vmm {
namespace {

constexpr const char* kOrphansPath = "PATH=/usr/sbin:/usr/bin:/sbin:/bin";

/// A shell stands in for a VMM that was taken over: where its TAP should be, it has another file.
bool orphan_has_namespace(std::vector<std::string> launcher, const std::string& preparation) {
  const WorkFolder parent = test_folder();
  must(make_folders(parent / "vm"));
  const Fd memory = must(make_memory_file(kMemoryFileName, 0));
  const Pipe input = must(Pipe::create());
  const Pipe ready = must(Pipe::create());
  launcher.insert(launcher.end(), {"sh", "-ec", preparation + "\necho; read line"});
  const Child shell = must(Child::spawn({.arguments = std::move(launcher),
                                         .environment = {kOrphansPath},
                                         .descriptors = {{0, input.read_end.get()},
                                                         {1, ready.write_end.get()},
                                                         {kMemoryDescriptor, memory.get()},
                                                         {qemu::kTap, memory.get()}},
                                         .directory = parent / "vm"}));
  must(wait_readable(ready.read_end, 60s, "the shell"));
  return must(find_orphans(parent.path()).at(0).vm->network_namespace()).get() >= 0;
}

TEST(Orphans, AnImageThatTheVmmMadeItselfIsNotTaken) {
  if (::geteuid() != 0) GTEST_SKIP() << "this needs root";
  const WorkFolder parent = test_folder();
  must(make_folders(parent / "vm"));
  const VerifiedImage image = must(VerifiedImage::blank(4096));
  const Child vmm = must(Child::spawn({.arguments = {"sleep", "600"},
                                       .descriptors = {{kMemoryDescriptor, image.file().get()}},
                                       .directory = parent / "vm"}));
  const std::vector<Orphan> orphans = find_orphans(parent.path());
  EXPECT_TRUE(orphans.at(0).vm->image());
  ASSERT_EQ(::fchown(image.file().get(), 12'345, 12'345), 0);
  EXPECT_EQ(complaint(orphans.at(0).vm->image()), "the VMM has replaced its image");
}

TEST(Orphans, ANamespaceIsFoundByWhatTheVmmCannotChange) {
  const std::string tap =
      fmt::format("ip tuntap add guest mode tap; ip link set guest up; ip addr add {}/10 dev guest",
                  wire::kGateway);
  if (!run_tool(
          {.arguments = {"unshare", "--net", "sh", "-ec", tap}, .environment = {kOrphansPath}},
          60s)) {
    GTEST_SKIP() << "this needs root, ip and TAP devices";
  }
  EXPECT_TRUE(orphan_has_namespace({"unshare", "--net"}, tap));
  EXPECT_FALSE(orphan_has_namespace({"unshare", "--net"}, ""));
  EXPECT_FALSE(orphan_has_namespace({}, ""));
}

}  // namespace
}  // namespace unclone::vmm
