#include "templates/dockerfile/plan.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace unclone::templates::dockerfile {
namespace {

using testing::HasSubstr;
using testing::Not;

Result<Plan> plan_of(std::string_view text, const image::DockerBuild& options = {},
                     const std::string& files = "files") {
  const Sources sources{[](const std::string& name) { return Sources::Image{"of-" + name}; },
                        [&](const Path& /*path*/) { return files; }};
  return make_plan(TRY(parse(text)), options, sources);
}

/// Or the error.
std::string planned(std::string_view text, const image::DockerBuild& options = {},
                    const std::string& files = "files") {
  const Result<Plan> plan = plan_of(text, options, files);
  return plan ? plan->text : plan.error().message;
}

TEST(Dockerfile, IsTheSameHoweverItWasSaved) {
  const std::string plain = planned("FROM a\nRUN one two\nRUN <<END\nthree\nEND\n");
  EXPECT_THAT(plain, HasSubstr("RUN one two\n"));
  EXPECT_EQ(planned("\xEF\xBB\xBF"
                    "from a\r\n\r\n  run one \\\r\n# why\r\ntwo\r\nRun <<END\r\nthree\r\nEND"),
            plain);
}

TEST(Dockerfile, OnlyTheStagesThatTheTargetNeedsAreKept) {
  const std::string text = "FROM a AS First\nFROM b\nFROM c AS third\nCOPY --from=0 x y\nFROM d\n";
  EXPECT_EQ(planned(text, {.target = "THIRD"}),
            "# escape=\\\nFROM localhost/image:of-a AS first\nFROM localhost/image:of-c AS third\n"
            "COPY --from=first x y\n");
  EXPECT_EQ(planned(text, {.target = "fifth"}), "1: it has no stage 'fifth'");
}

TEST(Dockerfile, ArgumentsChooseTheImage) {
  const std::string text = "ARG V=1\nARG NAME=a:${V}${MORE:--slim}\nFROM $NAME\n";
  EXPECT_THAT(planned(text), HasSubstr("of-a:1-slim "));
  EXPECT_THAT(planned(text, {.arguments = {"V=2"}}), HasSubstr("of-a:2-slim "));
}

TEST(Dockerfile, WhatAStepDependsOnChangesThePlanAndNothingElseDoes) {
  const std::string text = "FROM a\nARG V\nRUN --mount=source=x,target=/x make\n";
  EXPECT_NE(planned(text, {.arguments = {"V=1"}}), planned(text, {.arguments = {"V=2"}}));
  EXPECT_NE(planned(text, {}, "old"), planned(text, {}, "new"));
  EXPECT_EQ(planned(text, {.arguments = {"UNUSED=1"}}), planned(text));
  EXPECT_THAT(planned(text, {.arguments = {"V=hidden"}}), Not(HasSubstr("hidden")));
}

TEST(Dockerfile, AStageHasTheArgumentsOfTheOneThatItStartsFrom) {
  EXPECT_THAT(planned("FROM a AS b\nARG V=1\nFROM b AS c"), HasSubstr("FROM b AS c\nARG V=1\n"));
}

TEST(Dockerfile, ADownloadIsKnownUnlessItHasAChecksum) {
  EXPECT_TRUE(plan_of("FROM a\nADD https://host/file /")->downloads);
  EXPECT_FALSE(plan_of("FROM a\nADD --checksum=sha256:00 https://host/file /")->downloads);
  EXPECT_FALSE(plan_of("FROM a\nADD file /")->downloads);
}

TEST(Dockerfile, AMistakeHasItsLine) {
  EXPECT_EQ(planned("FROM a\n\nRUNN x"), "3: there is no instruction RUNN; did you mean RUN?");
  EXPECT_EQ(planned("RUN x"), "1: only ARG may come before FROM");
  EXPECT_EQ(planned("FROM a AS b\nFROM c AS B"), "2: two stages are named 'b'");
  EXPECT_THAT(planned("FROM a\nCOPY --from=b x y\nFROM 0 AS b\nCOPY --from=0 x y"),
              HasSubstr("must come before"));
}

}  // namespace
}  // namespace unclone::templates::dockerfile
