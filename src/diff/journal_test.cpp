#include "diff/journal.h"

#include <endian.h>

#include "support/testing.h"

namespace unclone::diff {
namespace {

/// A disk of 32 blocks. The journal has the first 16, and its ring starts near their end.
class JournalledDisk : public testing::Test {
 protected:
  static constexpr std::uint32_t kMagic = 0xc03b3998;
  static constexpr std::uint32_t kStart = 13;
  static constexpr std::uint32_t kFirstTransaction = 7;

  static std::string words(std::initializer_list<std::uint32_t> numbers) {
    std::string bytes;
    for (const std::uint32_t number : numbers) {
      const std::uint32_t stored = htobe32(number);
      bytes.append(reinterpret_cast<const char*>(&stored), sizeof stored);
    }
    return bytes;
  }

  JournalledDisk() {
    set_block(0, words({kMagic, 4, 0, kPageSize, 16, 1, kFirstTransaction, kStart}));
    for (const std::size_t block : {20, 21}) set_block(block, "in place");
  }

  void set_block(std::size_t block, std::string_view start) {
    bytes_.replace(block * kPageSize, start.size(), start);
  }

  void append(std::string_view start) {
    set_block(next_, start);
    next_ = (next_ % 15) + 1;
  }

  void log(std::uint32_t block, std::string_view start, std::uint32_t flags = 0) {
    append(words({kMagic, 1, transaction_, block, flags | 8}));
    append(start);
  }

  void revoke(std::uint32_t block) { append(words({kMagic, 5, transaction_, 20, block})); }
  void commit() { append(words({kMagic, 2, transaction_++})); }

  std::string start_of(std::size_t block) const {
    Medium medium(bytes_.size(), [&](std::uint64_t offset, std::span<char> chunk) {
      bytes_.copy(chunk.data(), chunk.size(), offset);
      return Result<void>();
    });
    medium.logged = must(read_journal(medium, {{{0, 16 * kPageSize}, 0}}));
    return must(medium.read(block * kPageSize, 8));
  }

 private:
  std::string bytes_ = std::string(32 * kPageSize, '\0');
  std::size_t next_ = kStart;
  std::uint32_t transaction_ = kFirstTransaction;
};

TEST_F(JournalledDisk, HasTheLatestCommittedVersionOfABlock) {
  log(20, "first...");
  EXPECT_EQ(start_of(20), "in place");
  commit();
  log(20, "second..");
  EXPECT_EQ(start_of(20), "first...");
  commit();
  EXPECT_EQ(start_of(20), "second..");
  EXPECT_EQ(start_of(21), "in place");
}

TEST_F(JournalledDisk, LeavesARevokedBlockToTheFileThatHasItNow) {
  log(20, "a folder");
  commit();
  revoke(20);
  EXPECT_EQ(start_of(20), "a folder");
  commit();
  EXPECT_EQ(start_of(20), "in place");
  log(20, "again...");
  commit();
  EXPECT_EQ(start_of(20), "again...");
}

TEST_F(JournalledDisk, PutsBackTheMagicNumberThatABlockBeganWith) {
  log(21, words({0}) + "rest", 1);
  commit();
  EXPECT_EQ(start_of(21), words({kMagic}) + "rest");
}

}  // namespace
}  // namespace unclone::diff
