// Tokens whose issuers give them a prefix or a shape of their own.
#include <algorithm>
#include <cstdint>

#include <fmt/format.h>

#include "base/digest.h"
#include "base/text/text.h"
#include "scan/characters.h"
#include "scan/detector.h"
#include "scan/published.h"

namespace unclone::scan {
namespace {

constexpr Alphabet kBase32("A-Z2-7");
constexpr Alphabet kUpperAndDigits("A-Z0-9");
constexpr Alphabet kLowerHex("0-9a-f");
constexpr Alphabet kWord("A-Za-z0-9_");
constexpr Alphabet kDotted("A-Za-z0-9_.-");
constexpr Alphabet kEntraSecret("A-Za-z0-9_.~-");

enum class Proof : std::uint8_t {
  /// The prefix is rare. In memory anything may lie right beside a string, so neighbours are
  /// ignored.
  prefix,
  /// The prefix occurs by chance, so the token must not be part of a longer run.
  alone,
  /// The same, unless it ends in a CRC-32 of the rest in base 62.
  checksum,
};

struct TokenFormat {
  std::string_view kind;
  /// Separated by spaces.
  std::string_view prefixes;
  const Alphabet* alphabet;
  /// The length after the prefix.
  std::size_t least;
  std::size_t most;
  Proof proof = Proof::prefix;
};

constexpr auto kTokenFormats = std::to_array<TokenFormat>({
    {"aws-access-key", "AKIA ASIA", &kBase32, 16, 16, Proof::alone},
    {"google-api-key", "AIza", &kBase64Url, 35, 35, Proof::alone},
    {"google-oauth-secret", "GOCSPX-", &kBase64Url, 28, 28},
    {"google-access-token", "ya29.", &kDotted, 60, 2048},
    {"azure-key", "AccountKey= SharedAccessKey=", &kBase64, 43, 86},
    {"github-token", "ghp_ gho_ ghu_ ghs_ ghr_", &kAlphanumeric, 36, 76, Proof::checksum},
    {"github-token", "github_pat_", &kWord, 82, 82},
    {"gitlab-token", "glpat- gldt- glrt- glptt- gloas- glcbt- glagent-", &kBase64Url, 20, 300},
    {"slack-token", "xoxb- xoxp- xoxa- xoxr- xoxe- xapp-", &kBase64Url, 30, 300},
    {"slack-webhook", "hooks.slack.com/services/", &kBase64, 40, 60},
    {"stripe-key", "sk_live_ rk_live_ sk_test_ rk_test_ whsec_", &kAlphanumeric, 24, 247},
    {"openai-key", "sk-proj- sk-svcacct- sk-admin-", &kBase64Url, 40, 300},
    {"openai-key", "sk-", &kAlphanumeric, 48, 48, Proof::alone},
    {"anthropic-key", "sk-ant-", &kBase64Url, 80, 120},
    {"huggingface-token", "hf_", &kAlphanumeric, 34, 34, Proof::alone},
    {"npm-token", "npm_", &kAlphanumeric, 36, 36, Proof::checksum},
    // A macaroon starts with its version and its location.
    {"pypi-token", "pypi-AgE", &kBase64Url, 82, 2048},
    {"docker-token", "dckr_pat_ dckr_oat_", &kBase64Url, 27, 64},
    {"digitalocean-token", "dop_v1_ doo_v1_ dor_v1_", &kLowerHex, 64, 64},
    {"vault-token", "hvs. hvb.", &kBase64Url, 24, 1024, Proof::alone},
    {"age-key", "AGE-SECRET-KEY-1", &kUpperAndDigits, 58, 58},
    {"e2b-key", "e2b_", &kLowerHex, 40, 64},
    {"unclone-key", "unclone_", &kLowerHex, 64, 64},
});

bool ends_in_checksum(std::string_view body) {
  constexpr std::string_view kDigits =
      "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
  std::uint32_t crc = ~0U;
  for (const char byte : body.substr(0, body.size() - 6)) {
    crc ^= static_cast<unsigned char>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0xedb88320U);
  }
  std::uint64_t stated = 0;
  for (const char digit : body.substr(body.size() - 6))
    stated = (62 * stated) + kDigits.find(digit);
  return stated == ~crc;
}

/// Names in programs are mostly of one case, where a long random run mixes both.
bool mixes_cases(std::string_view body) {
  const auto count = [&](char first, char last) {
    return static_cast<std::size_t>(
        std::ranges::count_if(body, [&](char byte) { return byte >= first && byte <= last; }));
  };
  const std::size_t upper = count('A', 'Z');
  const std::size_t lower = count('a', 'z');
  const bool hex = count('0', '9') + count('a', 'f') + count('-', '-') >= body.size() * 9 / 10;
  return hex || 12 * std::min(upper, lower) >= upper + lower;
}

Match token_match(std::string_view token, std::string_view label) {
  return {token, std::string(label), Digest().add(token).finish()};
}

std::optional<Match> judge_token(const TokenFormat& format, std::string_view prefix,
                                 std::string_view text, std::size_t at) {
  const std::size_t start = at - prefix.size();
  std::string_view body = format.alphabet->after(text, at, format.most);
  if (body.size() < format.least) return std::nullopt;
  if (format.proof == Proof::checksum && ends_in_checksum(body.substr(0, format.least))) {
    body = body.substr(0, format.least);
  } else if (format.proof != Proof::prefix) {
    // A string in a heap often follows one byte of length or hash, and in JSON an escape.
    const std::size_t before = kBase64.before(text, start, 3).size();
    if (before > 2 || !kAlphanumeric.after(text, at + body.size(), 1).empty()) return std::nullopt;
  }
  if (!looks_random(body)) return std::nullopt;
  if (format.alphabet->has('z') && !mixes_cases(body)) return std::nullopt;
  return token_match(text.substr(start, prefix.size() + body.size()), prefix);
}

/// RFC 7519: a header that names an algorithm, a payload and a signature.
std::optional<Match> judge_jwt(std::string_view text, std::size_t end) {
  const std::size_t dot = end - 4;
  std::string_view header = kBase64Url.before(text, dot, 4096);
  header.remove_prefix(std::min({header.find("eyJ"), header.find("eyA"), header.size()}));
  if (header.empty()) return std::nullopt;
  const std::size_t second = dot + 1 + kBase64Url.after(text, dot + 1, 12000).size();
  if (!text.substr(second).starts_with('.')) return std::nullopt;
  const std::string_view signature = kBase64Url.after(text, second + 1, 1400);
  if (signature.size() < 43 || !looks_random(signature)) return std::nullopt;
  if (decode_leniently(header).find("\"alg\"") == std::string::npos) return std::nullopt;
  const std::size_t start = dot - header.size();
  const std::string_view token = text.substr(start, second + 1 + signature.size() - start);
  if (is_published(token)) return std::nullopt;
  return token_match(token, "");
}

/// It has no prefix, so it is known by the name before it.
std::optional<Match> judge_aws_secret(std::string_view text, std::size_t end) {
  static constexpr Alphabet kBetween("\"'=: \t\\");
  const std::string_view between = kBetween.after(text, end, 12);
  const std::string_view key = kBase64.after(text, end + between.size(), 41);
  if (between.empty() || key.size() != 40 || !looks_random(key) || !mixes_cases(key)) {
    return std::nullopt;
  }
  return token_match(key, "");
}

/// Microsoft Entra's client secrets have their mark after three random characters.
std::optional<Match> judge_entra_secret(std::string_view text, std::size_t end) {
  const std::size_t mark = end - 11;
  const std::size_t after = kEntraSecret.after(text, mark + 3, 35).size();
  if (kEntraSecret.before(text, mark, 6).size() / 3 != 1 || after < 31 || after > 34) {
    return std::nullopt;
  }
  const std::string_view secret = text.substr(mark - 3, after + 6);
  if (!looks_random(secret) || !mixes_cases(secret)) return std::nullopt;
  return token_match(secret, "");
}

}  // namespace

std::vector<Detector> token_detectors() {
  // A fixed tail tells where the match began, which Hyperscan is slow to work out.
  static constexpr std::size_t kTail = 8;
  std::vector<Detector> detectors;
  for (const TokenFormat& format : kTokenFormats) {
    for (const std::string_view prefix : split(format.prefixes, ' ')) {
      std::string pattern;
      for (const char byte : prefix) pattern += byte == '.' ? "\\." : std::string(1, byte);
      detectors.push_back({std::string(format.kind),
                           fmt::format("{}[{}]{{{}}}", pattern, format.alphabet->ranges(), kTail),
                           [&format, prefix](std::string_view text, std::size_t end) {
                             return judge_token(format, prefix, text, end - kTail);
                           }});
    }
  }
  detectors.push_back({"aws-secret-key", "(?i)secret_?access_?key", judge_aws_secret});
  detectors.push_back({"azure-client-secret", "[78]Q~[A-Za-z0-9_.~-]{8}", judge_entra_secret});
  detectors.push_back({"jwt", "\\.ey[JA]", judge_jwt});
  return detectors;
}

}  // namespace unclone::scan
