#include "renew/coverage.h"

#include "support/testing.h"

namespace unclone::renew {
namespace {

using inspect::Draw;

std::optional<wire::Uncovered> with_draws(std::vector<Draw> draws) {
  inspect::Generators generators;
  generators.draws = std::move(draws);
  generators.is_visible = true;
  return classify({.program = "/srv/app"}, generators);
}

TEST(Coverage, AModuleIsNamedOnceIfItMayHoldWhatItDrew) {
  const Draw seed{"/lib/libids.so (deleted)", 8, 1, 1};
  const Draw pool{seed.module, 64, 50, 50};
  const Draw seeds_of_threads{seed.module, 8, 50, 1};
  const Draw opening{seed.module, 0, 1, 1};
  for (const Draw& draw : {seed, pool, seeds_of_threads, opening}) {
    EXPECT_EQ(with_draws({draw, seed}).value_or(wire::Uncovered()).detail,
              "libids.so has drawn random bytes, and may still hold them");
    EXPECT_TRUE(with_draws({draw}));
  }
}

TEST(Coverage, IdsThatAreDrawnOneByOneAndKeysOfHashTablesAreNoGenerators) {
  EXPECT_FALSE(with_draws({{"/lib/libids.so", 0, 1, 1}, {"/lib/libids.so", 16, 9, 9}}));
  EXPECT_FALSE(with_draws({{"/srv/app", 16, 1, 1, 4}}));
  EXPECT_FALSE(with_draws({{"/lib/libexpat.so.1.8.10", 8, 1, 1}}));
}

TEST(Coverage, ACryptographicLibraryIsNamedHoweverManyOthersThereAre) {
  std::vector<Draw> draws(90, {"", 32, 1, 1});
  for (std::size_t at = 0; at < draws.size(); ++at) draws[at].module = fmt::format("/{}.so", at);
  EXPECT_FALSE(with_draws(draws).value_or(wire::Uncovered()).is_cryptographic);
  draws.back().module = "/lib/libmbedcrypto.so.7";
  const wire::Uncovered process = with_draws(draws).value_or(wire::Uncovered());
  EXPECT_TRUE(process.is_cryptographic);
  EXPECT_TRUE(process.detail.starts_with("libmbedcrypto.so.7 "));
  EXPECT_LE(process.detail.size(), wire::kLongestDetail + 2);
}

}  // namespace
}  // namespace unclone::renew
