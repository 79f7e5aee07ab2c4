#include "image/dpkg_status.h"

#include <algorithm>
#include <array>

#include "base/text/text.h"

namespace unclone::image {
namespace {

constexpr std::size_t kMostPackages = 50'000;
constexpr std::string_view kWordLetters = "abcdefghijklmnopqrstuvwxyz0123456789+-.:~";

struct StatusField {
  std::string_view name;
  /// What it may hold besides kWordLetters.
  std::string_view punctuation;
  std::size_t longest;
};

constexpr StatusField relation(std::string_view name) {
  return {name, " ,|()<=>", 65'536};
}

constexpr std::array kStatusFields = {StatusField{"Package", "", 200},
                                      StatusField{"Status", " ", 64},
                                      StatusField{"Version", "", 200},
                                      StatusField{"Architecture", "", 32},
                                      StatusField{"Multi-Arch", "", 32},
                                      StatusField{"Essential", "", 8},
                                      relation("Provides"),
                                      relation("Depends"),
                                      relation("Pre-Depends"),
                                      relation("Conflicts"),
                                      relation("Breaks"),
                                      relation("Replaces")};

/// The values of kStatusFields.
using Stanza = std::array<std::string, kStatusFields.size()>;

Result<void> append_stanza(const Stanza& stanza, std::string& clean) {
  for (std::size_t index = 0; index < stanza.size(); ++index) {
    const StatusField& field = kStatusFields.at(index);
    const std::string_view value = trim(stanza.at(index));
    const std::string allowed = std::string(kWordLetters).append(field.punctuation);
    if (value.size() > field.longest || (index == 0 && value.empty()) ||
        to_lower(value).find_first_not_of(allowed) != std::string::npos) {
      return fail(Fault::failed, "the image's /var/lib/dpkg/status has a malformed field {}",
                  field.name);
    }
    if (!value.empty()) clean += fmt::format("{}: {}\n", field.name, value);
  }
  clean += '\n';
  return {};
}

Stanza read_stanza(std::string_view text) {
  Stanza stanza;
  std::string* value = nullptr;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    if (line.starts_with(' ') || line.starts_with('\t')) {
      if (value != nullptr) value->append(" ").append(trim(line));
      continue;
    }
    const std::string_view name = line.substr(0, line.find(':'));
    const auto* const field = std::ranges::find(kStatusFields, name, &StatusField::name);
    const bool kept = field != kStatusFields.end() && name != line;
    value = kept ? &stanza.at(field - kStatusFields.begin()) : nullptr;
    if (kept) *value = line.substr(name.size() + 1);
  }
  return stanza;
}

}  // namespace

Result<std::string> clean_dpkg_status(std::string_view status) {
  std::string clean;
  for (std::size_t count = 0; count <= kMostPackages; ++count) {
    status.remove_prefix(std::min(status.size(), status.find_first_not_of('\n')));
    if (status.empty()) return clean;
    const std::string_view stanza = status.substr(0, status.find("\n\n"));
    status.remove_prefix(stanza.size());
    TRY(append_stanza(read_stanza(stanza), clean));
  }
  return fail(Fault::failed, "the image lists more than {} packages", kMostPackages);
}

}  // namespace unclone::image
