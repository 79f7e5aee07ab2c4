// Secrets that are known by what surrounds them. People choose these, so a hash would give them
// away: fingerprints are made from the surroundings alone.
#include <algorithm>

#include <fmt/format.h>

#include "base/text/text.h"
#include "scan/characters.h"
#include "scan/detector.h"
#include "scan/published.h"

namespace unclone::scan {
namespace {

/// RFC 3986's userinfo without the colon, and without what more often ends a string in a program.
constexpr Alphabet kUserInfo("A-Za-z0-9._~%!$&*+=^-");
constexpr Alphabet kHostName("A-Za-z0-9._-");
constexpr Alphabet kVariableName("A-Z0-9_");
constexpr std::string_view kSecretWords =
    "SECRET|TOKEN|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|CREDENTIALS|APIKEY|_KEY|_PASS|_PWD";

/// RFC 2606 reserves some of these for documentation, and manuals use the others.
bool is_example_host(std::string_view host) {
  const std::string dotted = "." + to_lower(host);
  return std::ranges::any_of(std::array{".example", ".example.com", ".example.net", ".example.org",
                                        ".invalid", ".host", ".hostname", ".host.com"},
                             [&](const char* ending) { return dotted.ends_with(ending); });
}

std::optional<Match> judge_url(std::string_view text, std::size_t end) {
  std::string_view password = kUserInfo.before(text, end - 1, 256);
  const std::size_t colon = end - 1 - password.size();
  if (!text.substr(0, colon).ends_with(':')) return std::nullopt;
  const std::string_view user = kUserInfo.before(text, colon - 1, 128);
  const std::size_t slashes = colon - 1 - user.size();
  if (!text.substr(0, slashes).ends_with("://")) return std::nullopt;
  static constexpr Alphabet kScheme("a-z0-9+");
  const std::string_view scheme = kScheme.before(text, slashes - 3, 24);
  // Parsers take the last '@', so people leave those in passwords as they are.
  static constexpr Alphabet kAuthority("A-Za-z0-9._~%!$&*+=^@-");
  end += kAuthority.after(text, end, 256).rfind('@') + 1;
  password = text.substr(colon, end - 1 - colon);
  const std::string_view host = kHostName.after(text, end, 64);
  const bool has_host = !host.empty() || text.substr(end).starts_with('[');
  if (scheme.empty() || !has_host || is_example_host(host) || is_placeholder(password)) {
    return std::nullopt;
  }
  const std::size_t first = slashes - 3;
  if (password.size() < 4 || is_published(text.substr(first, end + host.size() - first))) {
    return std::nullopt;
  }
  // The user is left out too: it may be a token, or the same as the password.
  return Match{password, fmt::format("{}://***:", scheme), std::string(host), true};
}

std::optional<Match> judge_variable(std::string_view text, std::size_t end) {
  const std::string_view name = kVariableName.before(text, end - 1, 64);
  std::string_view lead = text.substr(0, end - 1 - name.size());
  if (lead.ends_with("export ")) lead.remove_suffix(7);
  if (!lead.empty() && lead.back() != '\0' && lead.back() != '\n') return std::nullopt;

  static constexpr Alphabet kPrintable(" -~");
  std::string_view value = kPrintable.after(text, end, 4096);
  const std::string_view next = text.substr(end + value.size(), 1);
  if (!next.empty() && next[0] != '\0' && next[0] != '\n' && next[0] != '\r') return std::nullopt;
  if (value.starts_with('"') || value.starts_with('\'')) {
    const std::size_t close = value.find(value[0], 1);
    if (close == std::string_view::npos) return std::nullopt;
    value = value.substr(1, close - 1);
  } else if (next.starts_with('\n') || next.starts_with('\r')) {
    value = trim(value.substr(0, value.find(" #")));
    // A line of a program, not of a .env file.
    if (value.find_first_of(" ([\"") != std::string_view::npos) return std::nullopt;
  }
  if (value.size() < 8 || is_path(value) || is_placeholder(value)) return std::nullopt;
  if (!names_a_secret(name, value)) return std::nullopt;
  return Match{value, std::string(name) + "=", std::string(name), true};
}

}  // namespace

bool is_path(std::string_view value) {
  return value.starts_with("./") || value.starts_with("~/") ||
         (value.starts_with('/') && (value.size() <= 20 || entropy(value) <= 4.3));
}

bool has_secret_word(std::string_view name) {
  const std::string ended = fmt::format("{}_", name);
  return std::ranges::any_of(split(kSecretWords, '|'), [&](std::string_view word) {
    return ended.find(fmt::format("{}_", word)) != std::string::npos;
  });
}

bool names_a_secret(std::string_view name, std::string_view value) {
  const std::vector<std::string_view> words = split(name, '_');
  const auto has = [&](std::string_view word) { return std::ranges::count(words, word) != 0; };
  if (words.empty() || has("PUBLIC") || has("PUBLISHABLE")) return false;
  const std::string_view last = words.back();
  // A bare KEY is as often a map's, and GPG_KEY in container images is a public fingerprint.
  if (last == "KEY") return words.size() > 1 && !has("GPG") && !has("SORT") && !has("CACHE");
  if (std::ranges::any_of(split(kSecretWords, '|'),
                          [&](auto word) { return name.ends_with(word); })) {
    return true;
  }
  // Such as TOKEN_STAGING, but also TOKEN_URL: only the value can tell.
  const bool opaque = kBase64Url.after(value, 0, value.size()).size() >= 20 &&
                      value.find_first_of("0123456789") != std::string_view::npos;
  return opaque && looks_random(value) && !has("ID") && !has("NAME") && !has("SHA256") &&
         !has("FINGERPRINT") && !has("GPG");
}

std::vector<Detector> password_detectors() {
  const std::string_view part = kUserInfo.ranges();
  return {
      {"url-password", fmt::format("://[{0}]*:[{0}]+@", part), judge_url},
      {"environment-secret", fmt::format("(?:{})(?:_[A-Z0-9_]+)?=", kSecretWords), judge_variable},
  };
}

}  // namespace unclone::scan
