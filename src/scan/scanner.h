// The search for anything that looks like a secret, in content that may be hostile.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "scan/image.h"
#include "scan/rules.h"

namespace unclone::scan {

inline constexpr std::size_t kMostFindings = 1000;

/// One value, however often it occurs.
struct Finding {
  /// The rule's name.
  std::string kind;
  /// Of the first occurrence.
  std::uint64_t offset = 0;
  std::uint64_t count = 0;
  std::string preview;
  /// "KIND:" and 16 hex digits: an entry for an allow-list.
  std::string fingerprint;
  /// The same for the same value in any image. Never show it: it lets a password be guessed.
  std::string value_digest;
  /// Every occurrence, in order.
  std::vector<Extent> copies;
};

struct Report {
  /// Ordered by offset.
  std::vector<Finding> findings;
  /// Occurrences that the allow-list named.
  std::uint64_t allowed = 0;
  /// False if there were too many findings or near misses to go through.
  bool complete = true;

  bool clean() const { return complete && findings.empty(); }
};

/// Cheap to copy. Any number of threads may scan with one.
class Scanner {
 public:
  /// The built-in rules and `rules`.
  static Result<Scanner> compile(const Rules& rules = {});

  Result<Report> scan(const Image& image, std::size_t most_findings = kMostFindings) const;

  /// The expressions searched for, each also valid for `rg -a --no-unicode -e`.
  std::vector<std::string> patterns() const;

 private:
  struct Compiled;
  explicit Scanner(std::shared_ptr<const Compiled> compiled) : compiled_(std::move(compiled)) {}

  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace unclone::scan
