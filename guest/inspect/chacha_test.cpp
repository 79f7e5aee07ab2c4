#include "inspect/chacha.h"

#include "support/testing.h"

namespace unclone::inspect {
namespace {

TEST(ChaCha, TwentyRoundsGiveTheBlockOfRfc8439) {
  const ChaChaKey key = {0x03020100, 0x07060504, 0x0b0a0908, 0x0f0e0d0c,
                         0x13121110, 0x17161514, 0x1b1a1918, 0x1f1e1d1c};
  const ChaChaBlock expected = {0xe4e7f110, 0x15593bd1, 0x1fdd0f50, 0xc47120a3,
                                0xc7f4d1c7, 0x0368c033, 0x9aaa2204, 0x4e6cd4c3,
                                0x466482d2, 0x09aa9f07, 0x05d7c214, 0xa2028bd9,
                                0xd19c12b5, 0xb94e16de, 0xe883d0cb, 0x4e3c50a2};
  EXPECT_EQ(chacha_block(chacha_input(key, 0x0900'0000'0000'0001, 0x4a00'0000), 20), expected);
}

TEST(ChaCha, FewerRoundsGiveThePublishedBlocksOfTheZeroKey) {
  const ChaChaBlock eight = chacha_block(chacha_input({}, 0), 8);
  EXPECT_EQ(eight.front(), 0x2fef003eU);
  EXPECT_EQ(eight.back(), 0x42fe0c0eU);
  const ChaChaBlock twelve = chacha_block(chacha_input({}, 0), 12);
  EXPECT_EQ(twelve.front(), 0x6a9af49bU);
  EXPECT_EQ(twelve.back(), 0xbe261341U);
}

}  // namespace
}  // namespace unclone::inspect
