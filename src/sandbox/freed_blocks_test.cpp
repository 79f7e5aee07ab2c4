#include "sandbox/freed_blocks.h"

#include <fcntl.h>

#include "support/stacks.h"

namespace unclone::sandbox {
namespace {

constexpr Extent kRemovedFile{0, 32 * kMiB};

/// Its guest has freed all of its one delta.
class TrimmedDisk final : public disk::Disk {
 public:
  bool is_served() const override { return true; }
  Result<void> fill(const delta::Stack& /*content*/) override { return {}; }
  Result<void> sync() override {
    if (sealed_unheard) stack.deltas.push_back(std::exchange(sealed_unheard, nullptr));
    return {};
  }
  Result<delta::Stack> seal(bool /*stays_paused*/) override { return stack; }
  Result<void> replace(const delta::Stack& merged) override {
    stack = merged;
    return {};
  }
  delta::Stack sealed() const override { return stack; }
  Result<Extents> mark() override { return Extents(); }
  Result<void> discard(const Extents& /*blocks*/) override { return {}; }
  disk::Usage usage() const override { return {}; }

  static std::shared_ptr<const delta::Delta> delta_of(Extent run) {
    return std::make_shared<const delta::Delta>(
        delta::Delta{.size = kGiB, .held = {run}, .data = {run}});
  }

  delta::Stack stack{{delta_of(kRemovedFile)}};
  /// Its server has sealed this, but the answer was lost.
  std::shared_ptr<const delta::Delta> sealed_unheard;
};

TEST(DeltaRewrite, KeepsTheZerosThatAGuestWroteOverAnOlderDelta) {
  const WorkFolder place = test_folder();
  const WorkFolder folder = test_folder();
  const Path work = place / "work";
  if (const auto obstacle = disk::obstacle_to_serving(work, {})) GTEST_SKIP() << *obstacle;
  const Extent removed{kMiB, 17 * kMiB};
  const auto served = must(disk::Disk::create(folder, {.size = removed.end(), .work = work}));
  const disk::Attachment attachment = served->take_attachment();
  const Fd file = must(Fd::open(attachment.file.proc_path(), O_RDWR));
  std::string bytes(removed.end(), '\0');
  const auto write = [&](Extent run, char letter) {
    must(file.write_at(run.offset, std::string(run.length, letter)));
    bytes.replace(run.offset, run.length, run.length, letter);
  };
  write({0, 3 * kPageSize}, 'o');
  must(served->seal(false));
  write({kPageSize, kPageSize}, '\0');
  write(removed, 'r');
  must(served->seal(false));
  must(served->mark());
  must(served->discard({removed}));
  bytes.replace(removed.offset, removed.length, removed.length, '\0');

  DeltaRewrite rewrite = must(DeltaRewrite::plan(*served)).value();
  must(rewrite.copy(work));
  must(rewrite.apply(*served));
  EXPECT_LT(served->sealed().space(), kMiB);
  std::string read(bytes.size(), '?');
  must(file.read_at(0, read));
  EXPECT_TRUE(read == bytes);
  EXPECT_TRUE(content_of(must(served->seal(false))) == bytes);
}

TEST(DeltaRewrite, KeepsTheDeltaOfASealThatSeemedToFailWhileItCopied) {
  const WorkFolder folder = test_folder();
  const Extent new_file{kRemovedFile.end(), kMiB};
  TrimmedDisk disk;
  for (const bool seals : {true, false}) {
    DeltaRewrite rewrite = must(DeltaRewrite::plan(disk)).value();
    must(rewrite.copy(folder / "work"));
    if (seals) disk.sealed_unheard = TrimmedDisk::delta_of(new_file);
    must(rewrite.apply(disk));
    ASSERT_EQ(disk.stack.deltas.back()->data, Extents{new_file});
    EXPECT_EQ(disk.stack.space(), seals ? new_file.end() : new_file.length);
  }
}

}  // namespace
}  // namespace unclone::sandbox
