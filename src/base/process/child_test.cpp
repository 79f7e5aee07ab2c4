#include "base/process/child.h"

#include <csignal>
#include <thread>

#include "base/process/tool.h"
#include "support/testing.h"

namespace unclone {
namespace {

TEST(Child, ArgumentsStayText) {
  EXPECT_EQ(must(run_tool({.arguments = {"echo", "$(id); `id`"}}, 30s)), "$(id); `id`\n");
}

TEST(Child, InheritsOnlyTheDescriptorsThatItIsGiven) {
  const Fd leaky(::dup2(STDERR_FILENO, 77));
  EXPECT_EQ(must(run_tool({.arguments = {"ls", "/proc/self/fd"}}, 30s)), "0\n1\n2\n3\n");
}

TEST(Child, AFailureQuotesTheTool) {
  EXPECT_EQ(complaint(run_tool({.arguments = {"sh", "-c", "echo why >&2; exit 3"}}, 30s)),
            "sh failed with status 3\n  | why");
}

TEST(Child, APeekAtItsStatusLeavesItToBeWaitedFor) {
  Child sleeper = must(Child::spawn({.arguments = {"sleep", "600"}}));
  EXPECT_EQ(sleeper.peek_at_status(0s), std::nullopt);
  ::kill(sleeper.pid(), SIGTERM);
  EXPECT_EQ(sleeper.peek_at_status(30s), 128 + SIGTERM);
  EXPECT_EQ(must(sleeper.wait(0s)), 128 + SIGTERM);
  EXPECT_EQ(must(Child::spawn({.arguments = {"false"}})).peek_at_status(30s), 1);
}

TEST(Child, DiesWithItsOwnerButNotWithTheThreadThatStartedIt) {
  std::optional<Child> child;
  std::jthread([&] { child.emplace(must(Child::spawn({.arguments = {"sleep", "600"}}))); }).join();
  const pid_t pid = child->pid();
  EXPECT_THAT(complaint(child->wait(100ms)), HasSubstr("timed out"));
  child.reset();
  EXPECT_EQ(::kill(pid, 0), -1);
}

}  // namespace
}  // namespace unclone
