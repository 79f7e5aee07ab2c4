#include "base/text/base64.h"

#include "support/testing.h"

namespace unclone {
namespace {

TEST(Base64, ALineBreakAfterThePaddingAddsNoBytes) {
  for (const char* text : {"QQ==", "QQ==\n", " QQ==\r\n"}) {
    EXPECT_EQ(from_base64(text).value_or("refused"), "A") << text;
  }
}

TEST(Base64, PaddingAnywhereButAtTheEndIsRefused) {
  for (const char* text : {"=", "====", "Q===", "Q=Q=", "QQ==QQ==", "QQ==-", "QUJD-"}) {
    EXPECT_FALSE(from_base64(text)) << text;
  }
}

}  // namespace
}  // namespace unclone
