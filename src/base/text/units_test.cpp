#include "base/text/units.h"

#include "support/testing.h"

namespace unclone {
namespace {

TEST(Units, SizesAreReadAsPeopleWriteThem) {
  for (const char* text : {"512MiB", "512 mib", "512M", " 512MB ", "0.5GiB", "524288 kB"}) {
    EXPECT_EQ(must(parse_size(text)), 512 * kMiB) << text;
  }
}

TEST(Units, WhatIsNoSizeIsRefused) {
  for (const char* text :
       {"", "512", "MiB", "-1MiB", "1e3MiB", "nanMiB", "9999999999TiB", "1,5GiB"}) {
    EXPECT_THAT(complaint(parse_size(text)), HasSubstr("is not a size")) << text;
  }
}

TEST(Units, ABareDurationIsSeconds) {
  EXPECT_EQ(must(parse_duration("90")), 90s);
  EXPECT_EQ(must(parse_duration("1.5m")), 90s);
  EXPECT_EQ(must(parse_duration("250MS")), 250ms);
  EXPECT_FALSE(parse_duration("soon"));
  EXPECT_FALSE(parse_duration("4000d"));
}

}  // namespace
}  // namespace unclone
