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
}

TEST(Units, DurationsAreReadAsPeopleWriteThem) {
  for (const char* text : {"1h30m", "1h 30m", " 1H30MIN ", "1.5 hours", "90 minutes", "5400 secs",
                           "1 hr, 30 mins", "1 hour and 30 minutes", "1h29m59s1000ms"}) {
    EXPECT_EQ(must(parse_duration(text)), 90min) << text;
  }
  for (const char* text : {"7 days", "1 week", "1w", "6 days, 23 hours, and 60 minutes"})
    EXPECT_EQ(must(parse_duration(text)), 7 * 24h) << text;
  EXPECT_EQ(must(parse_duration("10 years")), 3650 * 24h);
}

TEST(Units, WhatIsNoDurationIsRefused) {
  for (const char* text : {"", ".", "soon", "h", "1h30", "1 30m", "1:30", "1,5h", "30m1h", "1m30m",
                           "1h-5m", "-0", "1h and", "1h,", "1 month", "1e3", "infs", "10y1ms"}) {
    EXPECT_THAT(complaint(parse_duration(text)), HasSubstr("is not a duration")) << text;
  }
}

TEST(Units, ATimeIsReadToTheMillisecondInAnyZone) {
  EXPECT_EQ(must(parse_time("2030-01-31T12:00:00Z")), 1'896'091'200'000);
  EXPECT_EQ(must(parse_time("2030-01-31 13:30:00.1239+01:30")), 1'896'091'200'123);
  for (const char* text : {"", "2030-01-31", "2030-01-31T12:00:00", "2030-01-31T12:00:00Z!"})
    EXPECT_FALSE(parse_time(text)) << text;
}

TEST(Units, ASpanIsShownInTwoUnitsThatCanBeReadBack) {
  for (const char* text : {"0s", "59s", "1m", "59m59s", "1h", "1h29m", "23h59m", "1d", "6d23h"})
    EXPECT_EQ(format_span(must(parse_duration(text)) + 999ms), text);
  EXPECT_EQ(format_span(-5s), "0s");
}

}  // namespace
}  // namespace unclone
