#include "scan/scanner.h"

#include <atomic>
#include <map>
#include <mutex>
#include <set>

#include "base/digest.h"
#include "base/io/wait.h"
#include "base/process/parallel.h"
#include "base/text/units.h"
#include "scan/detector.h"
#include "scan/patterns.h"
#include "scan/scratch.h"

namespace unclone::scan {
namespace {

/// A share of the image for one job, and that share with the context around it.
struct Window {
  Extent own;
  Extent seen;
};

struct Occurrence {
  std::string_view kind;
  Match match;
};

std::vector<Window> windows_of(const Image& image) {
  constexpr std::uint64_t kShare = 2 * kMiB;
  std::vector<Extent> runs;
  for (const Region& region : image.regions()) {
    if (runs.empty() || runs.back().end() != region.offset) runs.push_back({region.offset, 0});
    runs.back().length += region.bytes.size();
  }
  std::vector<Window> windows;
  for (const Extent& run : runs) {
    for (std::uint64_t at = run.offset; at < run.end(); at += kShare) {
      const std::uint64_t first = at - std::min<std::uint64_t>(at - run.offset, kContext);
      const std::uint64_t last = std::min(run.end(), at + kShare + kContext);
      windows.push_back({{at, std::min(kShare, run.end() - at)}, {first, last - first}});
    }
  }
  return windows;
}

/// Far more than honest content has. It bounds the memory that a window can take.
std::size_t most_candidates(std::string_view text) {
  return 64 + (text.size() / 24);
}

void drop_explained(std::vector<Occurrence>& found) {
  std::set<const char*> specific;
  for (const Occurrence& one : found) {
    if (!one.match.generic) specific.insert(one.match.value.data() + one.match.value.size());
  }
  // Only where both end together: a value that goes on may hold a second secret.
  std::erase_if(found, [&](const Occurrence& one) {
    return one.match.generic && specific.contains(one.match.value.data() + one.match.value.size());
  });
}

/// Joins the occurrences that all threads find.
class Tally {
 public:
  Tally(const std::set<std::string, std::less<>>& allow, std::uint64_t data_size,
        std::size_t most_findings)
      : allow_(allow),
        most_findings_(most_findings),
        most_candidates_(200'000 + (data_size / (4 * kKiB))) {}

  /// Counts a candidate. False once the whole scan has had its share of them.
  bool admit() {
    if (++candidates_ > most_candidates_) give_up();
    return !full_;
  }

  void add(const Occurrence& one, std::uint64_t offset) {
    const std::string fingerprint = fmt::format(
        "{}:{:.16}", one.kind, Digest().add_field(one.kind).add(one.match.identity).finish());
    // A key is the same however it is wrapped or escaped, and wherever a page's end cuts it off.
    const std::string_view value = one.kind == "private-key" ? "" : one.match.value;
    const std::string key = Digest().add_field(fingerprint).add(value).finish().substr(0, 32);
    const Extent copy{offset, one.match.value.size()};
    const std::scoped_lock lock(mutex_);
    if (allow_.contains(one.kind) || allow_.contains(fingerprint)) {
      ++allowed_;
    } else if (const auto known = findings_.find(key); known != findings_.end()) {
      known->second.copies.push_back(copy);
    } else if (findings_.size() < most_findings_) {
      findings_[key] = {.kind = std::string(one.kind),
                        .preview = one.match.label + "***",
                        .fingerprint = fingerprint,
                        .value_digest = key,
                        .copies = {copy}};
    } else {
      give_up();
    }
  }

  void note_gap() { complete_ = false; }
  bool full() const { return full_; }

  Report finish() {
    Report report{.allowed = allowed_, .complete = complete_};
    for (auto& [key, finding] : findings_) {
      std::ranges::sort(finding.copies, {}, &Extent::offset);
      finding.offset = finding.copies.front().offset;
      finding.count = finding.copies.size();
      report.findings.push_back(std::move(finding));
    }
    std::ranges::sort(report.findings, {}, &Finding::offset);
    return report;
  }

 private:
  void give_up() {
    complete_ = false;
    full_ = true;
  }

  const std::set<std::string, std::less<>>& allow_;
  std::size_t most_findings_;
  std::uint64_t most_candidates_;
  std::atomic<std::uint64_t> candidates_ = 0;
  std::mutex mutex_;
  std::map<std::string, Finding> findings_;
  std::uint64_t allowed_ = 0;
  std::atomic<bool> complete_ = true;
  std::atomic<bool> full_ = false;
};

}  // namespace

struct Scanner::Compiled {
  std::vector<Detector> detectors = built_in_detectors();
  std::vector<UserRule> own;
  std::set<std::string, std::less<>> allow;
  /// The detectors' and then the user's.
  std::vector<std::string> expressions;
  Patterns built_in_patterns;
  Patterns own_patterns;

  // Both return false if they gave up.

  Result<bool> find_built_in(std::string_view text, Tally& tally,
                             std::vector<Occurrence>& found) const {
    std::size_t left = most_candidates(text);
    return built_in_patterns.search(text, [&](std::size_t index, std::size_t, std::size_t end) {
      if (std::optional<Match> match = detectors[index].judge(text, end)) {
        found.push_back({detectors[index].kind, *std::move(match)});
      }
      return --left > 0 && tally.admit();
    });
  }

  Result<bool> find_own(std::string_view text, Tally& tally, std::vector<Occurrence>& found) const {
    // Every end of a match is reported. Those that overlap make one occurrence.
    std::vector<std::vector<Extent>> matches(own.size());
    std::size_t left = most_candidates(text);
    std::size_t ends_left = 4 * text.size();
    const auto note = [&](std::size_t index, std::size_t start, std::size_t end) {
      std::vector<Extent>& earlier = matches[index];
      for (; !earlier.empty() && start < earlier.back().end(); ++left) {
        start = std::min<std::size_t>(start, earlier.back().offset);
        earlier.pop_back();
      }
      earlier.push_back({start, end - start});
      return --left > 0 && --ends_left > 0;
    };
    const bool finished = TRY(own_patterns.search(text, note));
    for (std::size_t index = 0; index < own.size(); ++index) {
      for (const Extent& extent : matches[index]) {
        if (!tally.admit()) return false;
        const std::string_view value = text.substr(extent.offset, extent.length);
        const std::string identity = own[index].random ? Digest().add(value).finish() : "";
        found.push_back({own[index].name, {value, "", identity}});
      }
    }
    return finished;
  }

  Result<void> scan(const Image& image, const Window& window, Tally& tally) const {
    // Left uninitialised, so that it costs nothing when the window lies in one region.
    const auto scratch =
        std::make_unique_for_overwrite<char[]>(window.seen.length);  // NOLINT(*-c-arrays)
    const std::string_view text = image.view(window.seen, {scratch.get(), window.seen.length});
    std::vector<Occurrence> found;
    const Result<bool> built_in = find_built_in(text, tally, found);
    const Result<bool> users = find_own(text, tally, found);
    drop_explained(found);
    for (const Occurrence& one : found) {
      const std::uint64_t offset = window.seen.offset + (one.match.value.data() - text.data());
      if (offset >= window.own.offset && offset < window.own.end()) tally.add(one, offset);
    }
    if (text.data() == scratch.get()) wipe({scratch.get(), text.size()});
    if (!TRY(built_in) || !TRY(users)) tally.note_gap();
    return {};
  }
};

Result<Scanner> Scanner::compile(const Rules& rules) {
  const auto compiled = std::make_shared<Compiled>();
  for (const std::string& entry : rules.allow) TRY(check_allow_entry(entry, rules));
  compiled->allow = {rules.allow.begin(), rules.allow.end()};
  compiled->own = rules.own;
  std::vector<std::string>& all = compiled->expressions;
  for (const Detector& detector : compiled->detectors) all.push_back(detector.pattern);
  compiled->built_in_patterns = TRY(Patterns::compile(all, Patterns::Starts::unknown));
  for (const UserRule& rule : rules.own) all.push_back(rule.pattern);
  compiled->own_patterns =
      TRY(about("the rules", Patterns::compile(std::span(all).last(rules.own.size()),
                                               Patterns::Starts::tracked)));
  return Scanner(compiled);
}

Result<Report> Scanner::scan(const Image& image, std::size_t most_findings) const {
  const std::vector<Window> windows = windows_of(image);
  Tally tally(compiled_->allow, image.data_size(), most_findings);
  TRY(in_parallel(windows.size(), search_threads(), [&](std::size_t index) -> Result<void> {
    TRY(check_interrupted());
    if (tally.full()) return {};
    return compiled_->scan(image, windows[index], tally);
  }));
  return tally.finish();
}

std::vector<std::string> Scanner::patterns() const {
  return compiled_->expressions;
}

}  // namespace unclone::scan
