#include "delta/stack.h"

#include <random>

#include "base/text/units.h"
#include "delta/merge.h"
#include "support/stacks.h"

namespace unclone::delta {
namespace {

/// A stack, and the bytes that it should have.
struct Modelled {
  void add_delta(std::mt19937& random, const MakeDelta& make) {
    Delta delta = must(make(bytes.size()));
    Extents held;
    for (std::uint64_t at = 0; at < bytes.size(); at += kPageSize) {
      if (random() % 8 != 0) continue;
      const std::string page(kPageSize, static_cast<char>(random() % 3 == 0 ? 0 : random()));
      must(for_each_nonzero(at, page, std::bind_front(&Fd::write_at, &delta.file)));
      bytes.replace(at, kPageSize, page);
      append_run(held, {at, kPageSize});
    }
    stack.deltas.push_back(must(std::move(delta).finish(held)));
  }

  Stack stack;
  std::string bytes = std::string(48 * kPageSize, '\0');
};

std::shared_ptr<const Delta> claiming(Extent run) {
  return std::make_shared<const Delta>(Delta{.size = 1024 * kGiB, .held = {run}, .data = {run}});
}

TEST(Stack, KeepsItsContentThroughMergesAndGrowth) {
  const WorkFolder folder = test_folder();
  const Path work = folder / "work";
  const MakeDelta make = std::bind_front(Delta::on_disk, work);
  std::mt19937 random(19);  // NOLINT(cert-msc*,bugprone-random-*): the same cases each time
  Modelled model;
  std::vector<Modelled> earlier;
  for (int step = 0; step < 200; ++step) {
    if (step % 50 == 49) model.bytes.resize(model.bytes.size() + (8 * kPageSize));
    model.add_delta(random, make);
    model.stack = must(compact(model.stack, make));
    ASSERT_TRUE(content_of(model.stack) == model.bytes) << step;
    ASSERT_LE(model.stack.deltas.size(), 8U);
    if (step % 20 == 0) earlier.push_back(model);
  }
  for (const auto& [stack, bytes] : earlier) {
    const Fd copy = must(make_memory_file("copy", 0));
    must(stack.copy_to(copy));
    EXPECT_TRUE(must(copy.read_all(kMiB)) == bytes);
  }
}

TEST(Stack, HasNoDeltaMergedThatIsMuchLargerThanItsNeighbours) {
  const MakeDelta refuse = [](std::uint64_t) -> Result<Delta> {
    return fail(Fault::failed, "merged");
  };
  Stack stack{{claiming({0, 2 * kGiB})}};
  for (std::uint64_t step = 0; step < 7; ++step)
    stack.deltas.push_back(claiming({step * kMiB, kMiB}));
  EXPECT_EQ(must(compact(stack, refuse)).deltas, stack.deltas);
  stack.deltas.push_back(claiming({kGiB, kMiB}));
  EXPECT_THAT(complaint(compact(stack, refuse)), HasSubstr("merged"));
}

TEST(Stack, LosesTheDeltasThatAreHidden) {
  const Stack stack{{claiming({kMiB, kMiB}), claiming({0, 4 * kMiB})}};
  EXPECT_EQ(must(compact(stack, Delta::in_memory)).deltas, std::vector{stack.deltas.back()});
  EXPECT_EQ(stack.data_size(), 4 * kMiB);
  EXPECT_EQ(stack.space(), 5 * kMiB);
}

TEST(Delta, OutlivesItsFirstNameUnderAnother) {
  const WorkFolder folder = test_folder();
  const Path work = folder / "work";
  std::mt19937 random(7);  // NOLINT(cert-msc*,bugprone-random-*): the same cases each time
  Modelled model;
  model.add_delta(random, std::bind_front(Delta::on_disk, work));
  const Path first = *model.stack.deltas[0]->path;
  const Extents held = model.stack.held();
  model.stack.deltas[0] = must(Delta::link_to(first, DeltaId::random(), work));
  EXPECT_FALSE(std::filesystem::exists(first));
  EXPECT_EQ(model.stack.held(), held);
  EXPECT_TRUE(content_of(model.stack) == model.bytes);
  model.stack = {};
  EXPECT_TRUE(std::filesystem::is_empty(work));
}

}  // namespace
}  // namespace unclone::delta
