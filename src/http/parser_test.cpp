#include "http/parser.h"

#include <ctime>

#include "support/testing.h"

namespace unclone::http {
namespace {

TEST(HttpParser, ASmallChunkCostsTheSameHoweverMuchFollowsIt) {
  constexpr std::size_t kChunks = 20'000;
  const std::string next(std::size_t{16} << 20, 'n');
  std::string input = "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";
  for (std::size_t count = 0; count < kChunks; ++count) input += "1\r\na\r\n";
  input += "0\r\n\r\n" + next;
  RequestParser parser;
  Request request;
  ASSERT_TRUE(must(parser.read_head(input, request)));
  std::string body;
  const std::clock_t start = std::clock();
  must(parser.read_body(input, body));
  // Moving the rest after each chunk would move over 300 GiB.
  EXPECT_LT(std::clock() - start, 3 * CLOCKS_PER_SEC);
  EXPECT_TRUE(parser.done());
  EXPECT_TRUE(body == std::string(kChunks, 'a') && input == next);
}

}  // namespace
}  // namespace unclone::http
