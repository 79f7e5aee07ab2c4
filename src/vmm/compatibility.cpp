#include "vmm/compatibility.h"

#include "base/text/text.h"

namespace unclone::vmm {
namespace {

constexpr std::string_view kVersionMark = "; version=";

struct Particulars {
  std::string_view version;
  Features features;
};

std::optional<Particulars> read_particulars(std::string_view compatibility) {
  const std::string_view text = particulars_of(compatibility);
  const std::vector<std::string_view> words =
      split(text.substr(std::min(text.size(), kVersionMark.size())), ' ');
  if (words.empty()) return std::nullopt;
  Particulars particulars{words.front(), {}};
  for (const std::string_view word : std::span(words).subspan(1)) {
    const std::size_t equals = word.find('=');
    const auto flags = parse_number<std::uint64_t>(word.substr(equals + 1), 16);
    if (equals == std::string_view::npos || !flags) return std::nullopt;
    particulars.features[std::string(word.substr(0, equals))] |= *flags;
  }
  return particulars;
}

/// Empty if none is.
std::string name_missing(const Features& needed, const Features& offered) {
  constexpr std::size_t kMostNamed = 8;
  std::vector<std::string> names;
  std::size_t count = 0;
  for (const auto& [set, flags] : needed) {
    const std::uint64_t missing = flags & ~(offered.contains(set) ? offered.at(set) : 0);
    for (unsigned bit = 0; bit < 64; ++bit) {
      if (((missing >> bit) & 1) != 0 && ++count <= kMostNamed)
        names.push_back(feature_name(set, bit));
    }
  }
  return join(names, ", ") +
         (count > kMostNamed ? fmt::format(" and {} more", count - kMostNamed) : "");
}

}  // namespace

std::string make_compatibility(std::string_view kind, std::string_view version,
                               const Features& features) {
  std::string text = fmt::format("{}{}{}", kind, kVersionMark, version);
  for (const auto& [set, flags] : features) {
    if (flags != 0) text += fmt::format(" {}={:x}", set, flags);
  }
  return text;
}

std::string_view kind_of(std::string_view compatibility) {
  return compatibility.substr(0, compatibility.find(kVersionMark));
}

std::string_view particulars_of(std::string_view compatibility) {
  return compatibility.substr(kind_of(compatibility).size());
}

std::optional<std::string> find_difference(std::string_view theirs, std::string_view ours) {
  if (theirs == ours || theirs == kind_of(ours)) return std::nullopt;
  if (kind_of(theirs) != kind_of(ours)) {
    return printable(fmt::format("it was captured on '{}', and this host runs '{}'",
                                 kind_of(theirs), kind_of(ours)));
  }
  const std::optional<Particulars> needed = read_particulars(theirs);
  const std::optional<Particulars> offered = read_particulars(ours);
  if (!needed || !offered) return "it was captured by another version of Unclone";
  if (needed->version != offered->version) {
    return printable(fmt::format("it was captured on {0} {1}, and this host runs {0} {2}",
                                 ours.substr(0, ours.find(' ')), needed->version,
                                 offered->version));
  }
  const std::string missing = name_missing(needed->features, offered->features);
  if (missing.empty()) return std::nullopt;
  return printable("its guest was given what this host's processor or kernel lacks: " + missing);
}

std::string after_running_on(std::string_view theirs, std::string_view ours) {
  // One with a kind alone stays so, as that is how it is known to need Machine::nesting.
  const bool changes = !particulars_of(theirs).empty() && !find_difference(theirs, ours);
  return std::string(changes ? ours : theirs);
}

}  // namespace unclone::vmm
