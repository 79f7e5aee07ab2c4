#include "intercept/conversation.h"
#include "support/testing.h"

namespace unclone::intercept {
namespace {

struct Talk {
  bool say(std::string& wire, std::string_view bytes) {
    wire += bytes;
    return must(conversation->advance(wires));
  }

  std::vector<std::string> hosts;
  EchoMask mask;
  Wires wires;
  std::unique_ptr<Conversation> conversation =
      make_http1({[this](RequestHead& head) {
                    hosts.insert(hosts.end(), head.authorities.begin(), head.authorities.end());
                    return std::optional<Refusal>();
                  },
                  [](const std::string&) {}, &mask});
};

TEST(Http1, APipelinedRequestWaitsForTheAnswerAndIsCheckedToo) {
  Talk talk;
  talk.say(talk.wires.from_guest,
           "GET / HTTP/1.1\r\nHost: a\r\nUpgrade: websocket\r\n\r\nGET http://b/ HTTP/1.1\r\nHost: "
           "c\r\n\r\n");
  EXPECT_THAT(talk.hosts, testing::ElementsAre("a"));
  EXPECT_FALSE(
      talk.say(talk.wires.from_server, "HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 204 Done\r\n\r\n"));
  EXPECT_THAT(talk.hosts, testing::ElementsAre("a", "b", "c"));
  EXPECT_EQ(talk.wires.to_guest, "HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 204 Done\r\n\r\n");
}

TEST(Http1, ARequestWithTwoEndsNeverReachesTheServer) {
  Talk talk;
  EXPECT_TRUE(talk.say(
      talk.wires.from_guest,
      "PUT / HTTP/1.1\r\nContent-Length: 4\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"));
  EXPECT_EQ(talk.wires.to_server, "");
  EXPECT_THAT(talk.wires.to_guest, testing::StartsWith("HTTP/1.1 400"));
}

TEST(Http1, AnAnswerThatIsCutDoesNotPassForWhole) {
  Talk talk;
  talk.say(talk.wires.from_guest, "GET / HTTP/1.1\r\n\r\n");
  talk.say(talk.wires.from_server,
           "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n");
  talk.wires.server_ended = true;
  EXPECT_FALSE(talk.conversation->advance(talk.wires));
}

}  // namespace
}  // namespace unclone::intercept
