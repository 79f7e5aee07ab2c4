#include "api/v1/streams/build_exchange.h"

#include "support/testing.h"

namespace unclone::api::v1 {
namespace {

TEST(BuildExchange, AClientThatDoesNotReadLosesLinesButNotTheLast) {
  const auto exchange = std::make_shared<BuildExchange>();
  const std::shared_ptr<http::Source> log = exchange->source();
  const std::string line = std::string(1023, 'x') + '\n';
  for (std::size_t count = 0; count < (BuildExchange::kLargestBacklog / line.size()) + 7; ++count) {
    exchange->tell(line);
  }
  exchange->finish(std::string("last\n"));
  std::string taken;
  log->next([&](const http::Source::Piece& piece) { taken = must(piece).value_or(""); });
  EXPECT_THAT(taken.substr(BuildExchange::kLargestBacklog),
              ::testing::MatchesRegex("[^x]*text[^x]*7 lines were left out[^x]*\nlast\n"));
}

}  // namespace
}  // namespace unclone::api::v1
