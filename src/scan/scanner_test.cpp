// Samples are put together at run time, so that the repository holds nothing shaped like a token.
#include "scan/scanner.h"

#include <random>

#include "base/text/base64.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "support/testing.h"

namespace unclone::scan {
namespace {

constexpr std::string_view kMixed =
    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

std::string drawn(std::size_t size, std::string_view alphabet = kMixed, std::uint32_t seed = 1) {
  std::mt19937 generator(seed + size);
  std::string text(size, '\0');
  for (char& byte : text) byte = alphabet[generator() % alphabet.size()];
  return text;
}

std::string armoured(const std::string& label, const std::string& body, const std::string& eol) {
  std::string text = "-----BEGIN " + label + "-----" + eol;
  for (std::size_t at = 0; at < body.size(); at += 64) text += body.substr(at, 64) + eol;
  return text + "-----END " + label + "-----" + eol;
}

std::string jwt_with(std::string_view header) {
  return to_base64(header) + "." + to_base64(R"({"sub":"12"})") + "." + drawn(43);
}

std::string url_with(const std::string& password, const std::string& host = "db.internal") {
  return "postgres://app:" + password + "@" + host + "/shop";
}

const Scanner& built_in_scanner() {
  static const Scanner scanner = must(Scanner::compile());
  return scanner;
}

Report report_on(std::string_view text, const Scanner& scanner = built_in_scanner()) {
  return must(scanner.scan(Image({{0, text}})));
}

std::string kinds_in(const std::string& text) {
  std::vector<std::string> kinds;
  for (const Finding& finding : report_on('\0' + text + '\0').findings) {
    kinds.push_back(finding.kind);
  }
  return join(kinds, " ");
}

TEST(Scanner, FindsEachTokenButNeitherAShortOneNorAFiller) {
  constexpr std::string_view kHex = "0123456789abcdef";
  constexpr std::string_view kUpper = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
  const std::vector<std::array<std::string, 3>> samples{
      {"aws-access-key", "AKIA", drawn(16, kUpper)},
      {"aws-secret-key", "aws_secret_access_key = ", drawn(40)},
      {"google-api-key", "AIza", drawn(35)},
      {"google-oauth-secret", "GOCSPX-", drawn(28)},
      {"google-access-token", "ya29.", drawn(60)},
      {"azure-key", "AccountKey=", drawn(43)},
      {"azure-client-secret", "k3J7Q~", drawn(31)},
      {"github-token", "ghp_", drawn(36)},
      {"github-token", "github_pat_", drawn(82)},
      {"gitlab-token", "glpat-", drawn(20)},
      {"slack-token", "xoxb-", drawn(30)},
      {"slack-webhook", "hooks.slack.com/services/", drawn(40)},
      {"stripe-key", "sk_live_", drawn(24)},
      {"openai-key", "sk-proj-", drawn(40)},
      {"openai-key", "sk-", drawn(48)},
      {"anthropic-key", "sk-ant-", drawn(80)},
      {"huggingface-token", "hf_", drawn(34)},
      {"npm-token", "npm_", drawn(36)},
      {"pypi-token", "pypi-AgE", drawn(82)},
      {"docker-token", "dckr_pat_", drawn(27)},
      {"digitalocean-token", "dop_v1_", drawn(64, kHex)},
      {"vault-token", "hvs.", drawn(24)},
      {"age-key", "AGE-SECRET-KEY-1", drawn(58, kUpper)},
      {"e2b-key", "e2b_", drawn(40, kHex)},
      {"unclone-key", "unclone_", drawn(64, kHex)},
  };
  for (const auto& [kind, prefix, body] : samples) {
    ASSERT_EQ(kinds_in(prefix + body), kind);
    EXPECT_EQ(kinds_in(prefix + body.substr(1)), "") << kind;
    EXPECT_EQ(kinds_in(prefix + std::string(body.size(), body[0])), "") << kind;
    const Finding finding = report_on(prefix + body).findings.at(0);
    EXPECT_THAT(finding.preview, testing::AnyOf(prefix + "***", "***"));
    must(check_allow_entry(finding.fingerprint));
  }
}

TEST(Scanner, OnlyItsChecksumPicksATokenOutOfOtherText) {
  const std::string body = drawn(30);
  std::uint32_t crc = ~0U;
  for (std::size_t bit = 0; bit < 8 * body.size(); ++bit) {
    const bool carry = ((crc ^ (body[bit / 8] >> (bit % 8))) & 1) != 0;
    crc = (crc >> 1) ^ (carry ? 0xedb88320U : 0);
  }
  std::string sum;
  for (crc = ~crc; sum.size() < 6; crc /= 62) sum.insert(0, 1, kMixed[crc % 62]);
  EXPECT_EQ(kinds_in("beforeghp_" + body + sum + "after"), "github-token");
  EXPECT_EQ(kinds_in("beforeghp_" + body + drawn(6) + "after"), "");
}

TEST(Scanner, APrivateKeyNeedsABodyAndIsTheSameKeyWhenEscaped) {
  const std::string body = "MIIE" + drawn(400);
  const auto fingerprint = [&](const std::string& eol) {
    return report_on(armoured("RSA PRIVATE KEY", body, eol)).findings.at(0).fingerprint;
  };
  for (const char* eol : {"\r\n", "\\n", "\\\\n", "\n    "}) {
    EXPECT_EQ(fingerprint(eol), fingerprint("\n"));
  }
  const std::string openssh = to_base64("openssh-key-v1" + drawn(200));
  EXPECT_EQ(kinds_in(armoured("OPENSSH PRIVATE KEY", openssh, "\n")), "private-key");
  std::string pgp = armoured("PGP PRIVATE KEY BLOCK", "lQOY" + drawn(200), "\n");
  EXPECT_EQ(kinds_in(pgp.insert(pgp.find('\n'), "\nComment: mine\n")), "private-key");
  std::string locked = armoured("RSA PRIVATE KEY", "zz" + drawn(200), "\n");
  locked.insert(locked.find('\n'), "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n");
  EXPECT_EQ(kinds_in(locked), "private-key");

  EXPECT_EQ(kinds_in(armoured("PRIVATE KEY", "", "\n")), "");
  EXPECT_EQ(kinds_in(armoured("PRIVATE KEY", "MIIE" + std::string(200, 'X'), "\n")), "");
  EXPECT_EQ(kinds_in(armoured("PUBLIC KEY", body, "\n")), "");
}

TEST(Scanner, AJwtNeedsAHeaderThatNamesAnAlgorithm) {
  EXPECT_EQ(kinds_in("Bearer " + jwt_with(R"({"alg":"HS256"})")), "jwt");
  EXPECT_EQ(kinds_in("Bearer " + jwt_with(R"({"abc":"HS256"})")), "");
}

TEST(Scanner, FindsPasswordsInUrlsButNotStandIns) {
  for (const char* real : {"hunter2", "p@ssw0rd", "a%2Fb9Z"}) {
    EXPECT_EQ(kinds_in(url_with(real)), "url-password") << real;
  }
  for (const char* stand_in : {"password", "$PASS", "%s", "****", "my_secret"}) {
    EXPECT_EQ(kinds_in(url_with(stand_in)), "") << stand_in;
  }
  EXPECT_EQ(kinds_in(url_with("hunter2", "db.example.com")), "");
}

TEST(Scanner, FindsSecretVariablesButNotSettings) {
  const std::string value = drawn(24);
  for (const std::string& entry : {"DB_PASSWORD=" + value, "A=b\nexport API_KEY='" + value + "'\n",
                                   "\nTOKEN=" + value + " # mine\r\n", "TOKEN_STAGING=" + value}) {
    EXPECT_EQ(kinds_in(entry), "environment-secret") << entry;
  }
  for (const std::string& entry : std::vector<std::string>{
           "TOKEN=", "TOKEN=$OTHER_TOKEN", "TOKEN=/run/secrets/token", "API_KEY=your-key-here",
           "TOKEN_URL=https://login.internal/token", "GPG_KEY=" + value, "PUBLIC_KEY=" + value,
           "PWD=" + value, "TOKEN=read(source)\n", "see TOKEN=" + value}) {
    EXPECT_EQ(kinds_in(entry), "") << entry;
  }
  EXPECT_EQ(kinds_in("GH_TOKEN=ghp_" + drawn(36)), "github-token");
}

TEST(Scanner, NothingReportedDependsOnAPassword) {
  for (const auto& [one, other] :
       {std::pair(url_with("hunter2"), url_with("open@sesame")),
        std::pair("PGPASSWORD=" + drawn(9), "PGPASSWORD=" + drawn(12))}) {
    const Finding first = report_on(one).findings.at(0);
    const Finding second = report_on(other).findings.at(0);
    EXPECT_EQ(first.fingerprint, second.fingerprint);
    EXPECT_EQ(first.preview, second.preview);
  }
}

TEST(Scanner, ATokenIsCountedOnceWhereverRegionsAndWindowsCutIt) {
  const std::string token = "npm_" + drawn(36);
  std::string memory((2 * kMiB) + kPageSize, ' ');
  for (std::size_t head = 0; head <= token.size(); head += 4) {
    const std::size_t at = (2 * kMiB) - head;
    memory.replace(at, token.size(), token);
    const std::string tail = memory.substr(at + 9);
    const Image image({{0, std::string_view(memory).substr(0, at + 9)}, {at + 9, tail}});
    const Report report = must(built_in_scanner().scan(image));
    ASSERT_EQ(report.findings.size(), 1);
    EXPECT_EQ(report.findings[0].offset, at);
    EXPECT_EQ(report.findings[0].count, 1);
    memory.replace(at, token.size(), token.size(), ' ');
  }
}

TEST(Scanner, AFingerprintAllowsOneValueAndANameAllowsAll) {
  const std::string one = " hf_" + drawn(34);
  const std::string text = one + one + " hf_" + drawn(34, kMixed, 2);
  const Finding first = report_on(text).findings.at(0);
  EXPECT_EQ(first.count, 2);
  const Report rest = report_on(text, must(Scanner::compile({.allow = {first.fingerprint}})));
  EXPECT_EQ(rest.findings.size(), 1);
  EXPECT_EQ(rest.allowed, 2);
  EXPECT_TRUE(report_on(text, must(Scanner::compile({.allow = {first.kind}}))).clean());
}

TEST(Scanner, AUsersRuleHashesOnlyWhatIsDeclaredRandom) {
  const Scanner scanner = must(Scanner::compile(
      {.own = {{"pin", "pin [0-9]{4,}", false}, {"acme", "acme_[a-z]{6,}", true}}}));
  const Report report = report_on("pin 123456, pin 9876, acme_qwertyui acme_asdfgh", scanner);
  ASSERT_EQ(report.findings.size(), 4);
  EXPECT_EQ(report.findings[0].fingerprint, report.findings[1].fingerprint);
  EXPECT_NE(report.findings[2].fingerprint, report.findings[3].fingerprint);
  EXPECT_EQ(report.findings[2].offset, 22);
}

TEST(Scanner, FloodsAreCutShortAndAreNotClean) {
  std::string tokens;
  for (std::uint32_t seed = 0; seed < 2 * kMostFindings; ++seed) {
    tokens += " hf_" + drawn(34, kMixed, seed);
  }
  const Report report = report_on(tokens);
  EXPECT_EQ(report.findings.size(), kMostFindings);
  EXPECT_FALSE(report.complete);

  std::string near_misses;
  while (near_misses.size() < kMiB) near_misses += ".eyJ";
  EXPECT_FALSE(report_on(near_misses).clean());

  std::string thinly_spread;
  while (thinly_spread.size() < 8 * kMiB) thinly_spread += ".eyJ" + std::string(28, ' ');
  EXPECT_FALSE(report_on(thinly_spread).clean());
}

TEST(Scanner, ItsPatternsAreNoFinding) {
  ASSERT_FALSE(built_in_scanner().patterns().empty());
  for (const std::string& pattern : built_in_scanner().patterns()) EXPECT_EQ(kinds_in(pattern), "");
}

}  // namespace
}  // namespace unclone::scan
