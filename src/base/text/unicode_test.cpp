#include "base/text/unicode.h"

#include <gtest/gtest.h>

namespace unclone {
namespace {

TEST(Unicode, TextIsTheSameHoweverItWasSaved) {
  const std::string text = "aé€\U0001f511";
  EXPECT_EQ(decode_text(text), text);
  EXPECT_EQ(decode_text("\xef\xbb\xbf" + text), text);
  EXPECT_EQ(decode_text({"\xff\xfe\x61\x00\xe9\x00\xac\x20\x3d\xd8\x11\xdd", 12}), text);
  EXPECT_EQ(decode_text({"\xfe\xff\x00\x61\x00\xe9\x20\xac\xd8\x3d\xdd\x11", 12}), text);
}

TEST(Unicode, OverlongFormsSurrogatesAndCutSequencesAreNotUtf8) {
  EXPECT_TRUE(is_utf8("aé€\U0001f511"));
  for (const char* bytes : {"\xc0\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe2\x82", "\x80"})
    EXPECT_FALSE(is_utf8(bytes));
}

TEST(Unicode, BrokenUtf16IsNoText) {
  for (const char* bytes : {"\xff\xfe\x61", "\xff\xfe\x3d\xd8", "\xff\xfe\x11\xdd\x11\xdd",
                            "\xff\xfe\x3d\xd8\xac\x20"}) {
    EXPECT_EQ(decode_text(bytes), std::nullopt);
  }
}

}  // namespace
}  // namespace unclone
