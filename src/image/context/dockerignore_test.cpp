#include "image/context/dockerignore.h"

#include <gtest/gtest.h>

namespace unclone::image {
namespace {

bool is_ignored(std::string_view patterns, std::string_view path) {
  return Dockerignore::parse(patterns, "file").value().excludes(path);
}

TEST(Dockerignore, APatternStartsAtTheTopAndCoversWhatIsBelowIt) {
  EXPECT_TRUE(is_ignored("*.log", "a.log"));
  EXPECT_FALSE(is_ignored("*.log", "logs/a.log"));
  EXPECT_TRUE(is_ignored("**/*.log", "a.log"));
  EXPECT_TRUE(is_ignored("**/*.log", "some/logs/a.log"));
  EXPECT_TRUE(is_ignored("/build/", "build/deep/file"));
  EXPECT_TRUE(is_ignored("./temp?/[a-c]", "temp1/b"));
  EXPECT_FALSE(is_ignored("temp[^0-9]", "temp1"));
  EXPECT_FALSE(is_ignored("# a", "# a"));
}

TEST(Dockerignore, TheLastMatchDecides) {
  EXPECT_FALSE(is_ignored("*\r\n!src\r\n", "src/main.c"));
  EXPECT_TRUE(is_ignored("*\n!src\nsrc/*.key", "src/own.key"));
  EXPECT_TRUE(is_ignored("!a\na", "a"));
}

TEST(Dockerignore, OnlyAFolderWithAnExceptionIsEntered) {
  const Dockerignore patterns = Dockerignore::parse("*\n!docs/*.md", "file").value();
  EXPECT_TRUE(patterns.may_include_below("docs"));
  EXPECT_FALSE(patterns.may_include_below("node_modules"));
}

TEST(Dockerignore, AMistakeHasItsLine) {
  EXPECT_TRUE(Dockerignore::parse("a\n[b", "file").error().message.starts_with("file:2: "));
}

}  // namespace
}  // namespace unclone::image
