// Identifiers such as "sb_4f2a...", one type for each kind of thing.
#pragma once

#include <compare>
#include <string>
#include <string_view>

#include "base/random.h"
#include "base/result.h"
#include "base/text/text.h"

namespace unclone {

/// `Kind` gives the prefix and the noun. A parsed ID is safe as a file name.
template <class Kind>
struct Id {
  static constexpr std::size_t kDigits = 16;

  static Id random() { return {std::string(Kind::kPrefix) + to_hex(random_bytes(kDigits / 2))}; }

  static Result<Id> parse(std::string_view text) {
    if (text.starts_with(Kind::kPrefix) && is_hex(text.substr(Kind::kPrefix.size()), kDigits)) {
      return Id{std::string(text)};
    }
    return Id{printable(text.substr(0, 80))}.missing();
  }

  Failure missing() const {
    return fail(Fault::not_found, "there is no {} '{}'", Kind::kNoun, text);
  }

  std::string digits() const { return text.substr(Kind::kPrefix.size()); }
  auto operator<=>(const Id&) const = default;

  std::string text;
};

struct SandboxKind {
  static constexpr std::string_view kPrefix = "sb_";
  static constexpr std::string_view kNoun = "sandbox";
};
struct SnapshotKind {
  static constexpr std::string_view kPrefix = "sn_";
  static constexpr std::string_view kNoun = "snapshot";
};
struct MemoryKind {
  static constexpr std::string_view kPrefix = "mi_";
  static constexpr std::string_view kNoun = "memory image";
};

using SandboxId = Id<SandboxKind>;
using SnapshotId = Id<SnapshotKind>;
using MemoryId = Id<MemoryKind>;

}  // namespace unclone

template <class Kind>
struct fmt::formatter<unclone::Id<Kind>> : fmt::formatter<fmt::string_view> {
  auto format(const unclone::Id<Kind>& id, fmt::format_context& context) const {
    return fmt::formatter<fmt::string_view>::format(id.text, context);
  }
};
