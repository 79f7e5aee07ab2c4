#include "templates/secret_mask.h"

#include "base/text/base64.h"
#include "base/text/text.h"
#include "scan/issued/issued.h"

namespace unclone::templates {
namespace {

/// Of a value with several lines, shorter ones such as "}" say nothing, and are everywhere.
constexpr std::size_t kShortestMaskedLine = 4;
/// In bytes. The base64 of fewer would be found by chance.
constexpr std::size_t kShortestGroups = 6;
/// As the `base64` program wraps them.
constexpr std::size_t kBase64Line = 76;

}  // namespace

SecretMask::SecretMask(const BuildSecrets& secrets) {
  for (const auto& [name, secret] : secrets) {
    const Secret text = scan::read_as_text(secret.reveal());
    add_forms(name, secret);
    if (text.reveal() != trim(secret.reveal())) add_forms(name, text);
  }
}

void SecretMask::add_forms(std::string_view name, const Secret& secret) {
  const std::string_view value = trim(secret.reveal());
  for (const std::string_view line : split(value, '\n')) {
    for (const std::string_view part : split(line, '\r')) {
      if (part == value || trim(part).size() >= kShortestMaskedLine) add(trim(part));
    }
  }
  if (name == kRegistrySecret) add(value.substr(value.find(':') + 1));
  std::string ended = fmt::format("{}\n", value);
  const Secret echoed = Secret::take(ended);
  for (const std::string_view form : {secret.reveal(), value, echoed.reveal()}) add_base64(form);
  // Within other text, only its whole groups of three bytes are sure to look the same.
  for (std::size_t skip = 0; skip < 3 && skip + kShortestGroups <= value.size(); ++skip) {
    add_base64(value.substr(skip, (value.size() - skip) / 3 * 3));
  }
}

void SecretMask::add_base64(std::string_view bytes) {
  std::string text = to_base64(bytes);
  const Secret encoded = Secret::take(text);
  for (std::size_t at = 0; at < encoded.reveal().size(); at += kBase64Line) {
    add(encoded.reveal().substr(at, kBase64Line));
  }
}

void SecretMask::add(std::string_view piece) {
  if (piece.empty()) return;
  pieces_.emplace_back(piece);
  longest_ = std::max(longest_, piece.size());
}

std::string SecretMask::apply(std::string_view text, std::size_t most) const {
  const std::size_t shown = std::min(most, text.size());
  // All are found before any is replaced, as two may overlap.
  std::vector<bool> hidden(shown);
  for (const Secret& secret : pieces_) {
    const std::string_view piece = secret.reveal();
    std::size_t covered = 0;
    for (std::size_t at = text.find(piece); at < shown && covered < shown;
         at = text.find(piece, at + 1)) {
      for (covered = std::max(covered, at); covered < std::min(at + piece.size(), shown);
           ++covered) {
        hidden[covered] = true;
      }
    }
  }
  std::string masked;
  for (std::size_t at = 0; at < shown; ++at) {
    if (!hidden[at]) {
      masked += text[at];
    } else if (at == 0 || !hidden[at - 1]) {
      masked += "***";
    }
  }
  return masked;
}

void MaskedLines::feed(std::string_view bytes) {
  // Enough is kept past the cut to know a secret that begins before it.
  const std::size_t kept = kLongestLine + mask_->longest() + 1;
  for (;;) {
    const std::size_t end = bytes.find_first_of("\r\n");
    line_ += bytes.substr(0, std::min(end, kept - line_.size()));
    if (end == std::string_view::npos) return;
    flush();
    bytes.remove_prefix(end + 1);
  }
}

void MaskedLines::flush() {
  if (line_.empty()) return;
  sink_(mask_->apply(line_, kLongestLine) + (line_.size() > kLongestLine ? "..." : ""));
  wipe(line_);
  line_.clear();
}

}  // namespace unclone::templates
