#include "templates/secret_mask.h"

#include "base/text/base64.h"
#include "support/testing.h"

namespace unclone::templates {
namespace {

std::string masked_in_pieces(const BuildSecrets& secrets, std::string_view text, std::size_t size) {
  std::string shown;
  const SecretMask mask(secrets);
  MaskedLines lines(mask, [&](const std::string& line) { shown += line + '\n'; });
  for (std::size_t at = 0; at < text.size(); at += size) lines.feed(text.substr(at, size));
  lines.flush();
  return shown;
}

TEST(SecretMask, HidesValuesHoweverTheOutputIsCut) {
  const BuildSecrets secrets = {{"a", Secret("hunter2\n")},
                                {"b", Secret("{\r\nter2-key\r\n}")},
                                {kRegistrySecret, Secret("ada:pass")}};
  for (const std::size_t size : {1, 3, 100}) {
    EXPECT_EQ(masked_in_pieces(secrets, "{hunter2-key}\r\nada pass\naHVudGVyMgo=", size),
              "{***}\nada ***\n***\n");
  }
}

TEST(SecretMask, HidesAValueAtTheCutOfALongLine) {
  const std::string start(MaskedLines::kLongestLine - 3, '-');
  EXPECT_EQ(masked_in_pieces({{"a", Secret("hunter2")}}, start + "hunter2" + start + "\nnext", 999),
            start + "***...\nnext\n");
}

TEST(SecretMask, HidesTheBase64OfAValueWithinOtherText) {
  const std::string value = "a-token-of-some-length";
  const SecretMask mask({{"a", Secret(value)}});
  EXPECT_EQ(mask.apply(to_base64(value + "\n")), "***");
  for (const std::string before : {"", "a:", "ad:", "ada:"}) {
    EXPECT_THAT(mask.apply(to_base64(before + value + "!")),
                testing::MatchesRegex(R"([^*]{0,8}\*\*\*[^*]{0,4})"));
  }
}

}  // namespace
}  // namespace unclone::templates
