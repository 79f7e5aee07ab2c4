#include "vmm/firecracker/exchange.h"

#include <sys/socket.h>

#include <array>

#include "support/testing.h"

namespace unclone::vmm::firecracker {
namespace {

/// The outcome of a request to a Firecracker that says `reply`, and then hangs up or says no more.
Result<std::string> outcome_of_reply(std::string_view reply, bool hangs_up = false) {
  std::array<int, 2> ends{};
  EXPECT_EQ(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  const Fd firecracker(ends[0]);
  const Exchange exchange = must(Exchange::begin(Fd(ends[1]), pause_request()));
  std::string heard(200, '\0');
  heard.resize(::read(firecracker.get(), heard.data(), heard.size()));
  EXPECT_EQ(heard, "PATCH /vm HTTP/1.1\r\nContent-Length: 18\r\n\r\n{\"state\":\"Paused\"}");
  must(firecracker.write_all(reply));
  if (hangs_up) ::shutdown(firecracker.get(), SHUT_WR);
  return exchange.finish(50ms);
}

std::string reply_with(int status, std::string_view body) {
  return fmt::format("HTTP/1.1 {} \r\nContent-Length: {}\r\n\r\n{}", status, body.size(), body);
}

TEST(FirecrackerExchange, ASuccessGivesItsBody) {
  EXPECT_EQ(must(outcome_of_reply("HTTP/1.1 204 \r\nConnection: keep-alive\r\n\r\n")), "");
  EXPECT_EQ(must(outcome_of_reply(reply_with(200, std::string(9000, 'x')))).size(), 9000);
}

TEST(FirecrackerExchange, ARefusalNamesTheRequestAndTheReason) {
  EXPECT_EQ(complaint(outcome_of_reply(reply_with(400, R"({"fault_message":"No \u001b[2J"})"))),
            "Firecracker refused 'PATCH /vm': No ?[2J");
  for (const char* body : {"", "[", "[]", "7", R"({"fault_message":7})"}) {
    EXPECT_THAT(complaint(outcome_of_reply(reply_with(500, body))), HasSubstr("status 500"));
  }
}

TEST(FirecrackerExchange, OneThatIsTakenOverCanNeitherFloodNorStall) {
  EXPECT_THAT(complaint(outcome_of_reply(reply_with(200, std::string(50'000, 'x')))),
              HasSubstr("Firecracker's reply is"));
  EXPECT_THAT(complaint(outcome_of_reply("nonsense\r\n\r\n")), HasSubstr("malformed"));
  const std::string_view half = "HTTP/1.1 200 \r\nContent-Length: 5\r\n\r\nab";
  EXPECT_EQ(outcome_of_reply(half).error().fault, Fault::timeout);
  EXPECT_EQ(complaint(outcome_of_reply(half, true)), "Firecracker has stopped");
}

}  // namespace
}  // namespace unclone::vmm::firecracker
