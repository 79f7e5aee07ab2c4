#include "base/io/sparse.h"

#include "base/digest.h"
#include "base/text/units.h"
#include "support/testing.h"

namespace unclone {
namespace {

TEST(Sparse, ACopyHasTheSameBytesAndDigest) {
  check_property([](const std::vector<std::pair<std::uint16_t, std::string>>& writes) {
    const Fd from = must(make_memory_file("from", 1000));
    const Fd to = must(make_memory_file("to", 0));
    for (const auto& [place, bytes] : writes) must(from.write_at(std::uint64_t{place} * 7, bytes));
    must(copy_sparse(from, to));
    ::lseek(from.get(), 0, SEEK_SET);
    RC_ASSERT(must(to.read_all(kMiB)) == must(from.read_all(kMiB)));
    RC_ASSERT(must(digest_sparse_file(to)) == must(digest_sparse_file(from)));
  });
}

TEST(Sparse, ZerosTakeNoRoomInACopy) {
  const Fd from = must(make_memory_file("from", kGiB));
  const Fd to = must(make_memory_file("to", 0));
  must(from.write_at(kMiB, std::string(kMiB, '\0') + 'x'));
  must(copy_sparse(from, to));
  EXPECT_EQ(must(to.size()), kGiB);
  EXPECT_LE(space_taken(to), 2 * kMiB);
}

TEST(Sparse, TheDigestSeesWhereAPageIs) {
  const Fd first = must(make_memory_file("first", kMiB));
  const Fd second = must(make_memory_file("second", kMiB));
  must(first.write_at(0, "x"));
  must(second.write_at(kPageSize, "x"));
  EXPECT_NE(must(digest_sparse_file(first)), must(digest_sparse_file(second)));
}

}  // namespace
}  // namespace unclone
