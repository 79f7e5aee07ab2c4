#include "wire/codec.h"

#include "base/text/text.h"
#include "support/testing.h"
#include "wire/processes.h"

namespace unclone::wire {
namespace {

struct Older {
  std::int32_t number = 0;
  std::vector<std::string> words;
};

struct Newer {
  std::int32_t number = 0;
  std::vector<std::string> words;
  std::optional<std::uint64_t> added = 7;
};

TEST(Codec, WhatIsEncodedComesBack) {
  check_property(
      [](std::int32_t number, const std::vector<std::string>& words, std::uint64_t added) {
        const auto back = must(decode<Newer>(encode(Newer{number, words, added})));
        RC_ASSERT(back.number == number);
        RC_ASSERT(back.words == words);
        RC_ASSERT(back.added.value_or(~added) == added);
      });
}

TEST(Codec, OldAndNewVersionsReadEachOther) {
  EXPECT_EQ(must(decode<Newer>(encode(Older{1, {"a"}}))).added, 7);
  EXPECT_EQ(must(decode<Older>(encode(Newer{1, {"a"}, 9}))).words.at(0), "a");
}

// Agents inside stored snapshots speak exactly these bytes.
TEST(Codec, TheFormatStaysAsItIs) {
  EXPECT_EQ(to_hex(to_bytes({ReadOutput::kKind, 2, encode(ReadOutput{1, 300, {4, 5}})})),
            "c5090200000007000000"
            "0601ac02020405"
            "5c");
}

TEST(Codec, EveryTruncationIsRefused) {
  const std::string whole = encode(Newer{-1, {"one", "two"}, 3});
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_FALSE(decode<Newer>(whole.substr(0, size))) << size;
  }
}

TEST(Codec, ACountOrNumberTooLargeIsRefused) {
  EXPECT_FALSE(decode<std::vector<std::string>>(encode(UINT64_MAX)));
  EXPECT_FALSE(decode<std::uint8_t>(encode(256)));
}

}  // namespace
}  // namespace unclone::wire
