#include "jail/filter.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <thread>

#include "base/io/file.h"
#include "base/io/sparse.h"
#include "base/text/units.h"
#include "support/testing.h"

namespace unclone::jail {
namespace {

/// Makes the call on a thread that is under the filter, and under nothing else.
bool passes_the_filter(const std::function<bool()>& call) {
  const std::string compiled = must(system_call_filter({}));
  std::vector<sock_filter> steps(compiled.size() / sizeof(sock_filter));
  std::ranges::copy(compiled, reinterpret_cast<char*>(steps.data()));
  const sock_fprog program{static_cast<unsigned short>(steps.size()), steps.data()};
  bool passed = false;
  std::thread([&] {
    EXPECT_EQ(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    EXPECT_EQ(::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
    passed = call();
  }).join();
  return passed;
}

TEST(SystemCallFilter, SpaceCanBeFreedButNotReserved) {
  const Fd file = must(make_memory_file("file", 0));
  const auto allocate = [&](int mode) {
    return [&file, mode] { return ::fallocate(file.get(), mode, 0, kMiB) == 0; };
  };
  EXPECT_TRUE(allocate(FALLOC_FL_KEEP_SIZE)());
  EXPECT_FALSE(passes_the_filter(allocate(FALLOC_FL_KEEP_SIZE)));
  EXPECT_TRUE(passes_the_filter(allocate(FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE)));
}

TEST(SystemCallFilter, OnlyOpensThatLandlockJudgesPass) {
  const WorkFolder folder = test_folder();
  const Path file = folder / "file";
  must(write_file(file, "x"));
  const auto passes = [&](int flags) {
    const auto plain = [&] {
      return Fd(static_cast<int>(::syscall(SYS_open, file.c_str(), flags))).get() >= 0;
    };
    const auto relative = [&] { return Fd(::openat(AT_FDCWD, file.c_str(), flags)).get() >= 0; };
    EXPECT_TRUE(plain() && relative()) << flags;
    const bool passed = passes_the_filter(plain);
    EXPECT_EQ(passes_the_filter(relative), passed) << flags;
    return passed;
  };
  for (const int flags : {O_RDONLY, O_WRONLY, O_RDWR, O_WRONLY | O_TRUNC, O_RDWR | O_TRUNC}) {
    EXPECT_TRUE(passes(flags)) << flags;
  }
  for (const int flags : {O_RDONLY | O_TRUNC, O_ACCMODE, O_ACCMODE | O_TRUNC}) {
    EXPECT_FALSE(passes(flags)) << flags;
  }
}

}  // namespace
}  // namespace unclone::jail
