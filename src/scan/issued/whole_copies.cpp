// Hyperscan is not used here: it is slow to set up, limits a literal's length, and leaves copies of
// its patterns in freed memory. Instead the image is sampled, one aligned word in every stride, and
// each form lists one of its words for every alignment that it can have.
#include "scan/issued/whole_copies.h"

#include <atomic>
#include <mutex>

#include "base/io/wait.h"
#include "base/process/parallel.h"
#include "base/text/units.h"
#include "scan/issued/word_filter.h"

namespace unclone::scan {
namespace {

struct Anchor {
  std::uint64_t word;
  std::size_t form;
  std::size_t position;
};

struct Sieve {
  std::size_t stride;
  Wiped<Anchor> anchors;
  WordFilter filter;
};

std::size_t variety(std::string_view word) {
  std::size_t distinct = 0;
  for (std::size_t at = 0; at < word.size(); ++at) {
    if (word[at] != '\0' && word.find(word[at]) == at) ++distinct;
  }
  return distinct;
}

/// How much of a form its words are chosen from.
constexpr std::size_t kChoice = 128;

/// The middle, because values of one kind share their start and their end; or, if that is padding,
/// whose words are all over an image, the next part that is not.
std::size_t telling_part(const Form& form) {
  const std::size_t places = std::max(form.size(), kChoice) - kChoice + 1;
  for (std::size_t moved = 0; moved < places; moved += kChoice / 2) {
    const std::size_t from = ((places / 2) + moved) % places;
    if (variety(text_of(form.bytes(from, kChoice))) >= 8) return from;
  }
  return places / 2;
}

/// Takes the forms of `least` to `most` bytes.
template <class Word>
Sieve make_sieve(std::span<const Form> forms, std::size_t least, std::size_t most) {
  const auto taken = [&](const Form& form) { return form.size() >= least && form.size() <= most; };
  std::size_t stride = 32;
  for (const Form& form : forms) {
    while (taken(form) && form.size() < stride + sizeof(Word) - 1) stride /= 2;
  }
  Wiped<Anchor> anchors;
  for (std::size_t index = 0; index < forms.size(); ++index) {
    if (!taken(forms[index])) continue;
    const std::size_t from = telling_part(forms[index]);
    const Wiped<char> part = forms[index].bytes(from, kChoice);
    const auto merit = [&](std::size_t at) { return variety({&part[at], sizeof(Word)}); };
    for (std::size_t phase = 0; phase < stride; ++phase) {
      std::size_t best = phase;
      for (std::size_t at = phase + stride; at + sizeof(Word) <= part.size(); at += stride) {
        if (merit(at) >= merit(best)) best = at;
      }
      anchors.push_back({load<Word>(&part[best]), index, from + best});
    }
  }
  std::ranges::sort(anchors, {}, &Anchor::word);
  WordFilter filter(anchors.size());
  for (const Anchor& anchor : anchors) filter.add(anchor.word);
  return {stride, std::move(anchors), std::move(filter)};
}

class WholeSearch {
 public:
  WholeSearch(const Image& image, std::span<const Form> forms, std::size_t most)
      : image_(image),
        forms_(forms),
        most_(most),
        narrow_(make_sieve<std::uint32_t>(forms, 0, 14)),
        wide_(make_sieve<std::uint64_t>(forms, 15, SIZE_MAX)),
        steps_left_(static_cast<std::int64_t>((4 * image.data_size()) + (16 * kMiB))),
        counts_(forms.size()),
        offsets_(forms.size()) {}

  Result<void> search(const Region& part) {
    TRY(check_interrupted());
    if (sift<std::uint32_t>(narrow_, part) && sift<std::uint64_t>(wide_, part)) return {};
    return fail(Fault::refused,
                "the image holds too many near copies of a secret to tell if it holds the secret");
  }

  std::vector<std::vector<std::uint64_t>> finish() {
    for (auto& offsets : offsets_) std::ranges::sort(offsets);
    return std::move(offsets_);
  }

 private:
  template <class Word>
  bool sift(const Sieve& sieve, const Region& part) {
    if (sieve.anchors.empty()) return true;
    const std::size_t stride = sieve.stride;
    const char* const bytes = part.bytes.data();
    const std::size_t size = part.bytes.size();
    std::size_t at = (stride - (part.offset % stride)) % stride;
    for (;; at += stride) {
      // Nearly all the time is spent here. With no call in it, the filter stays in registers.
      while (at + sizeof(Word) <= size && !sieve.filter.may_hold(load<Word>(bytes + at)))
        at += stride;
      if (at + sizeof(Word) > size) break;
      if (!try_anchors(sieve, load<Word>(bytes + at), part, at)) return false;
    }
    if (at >= size) return true;
    std::array<char, sizeof(Word)> last{};
    const Word word = load<Word>(image_.view({part.offset + at, sizeof(Word)}, last).data());
    return try_anchors(sieve, word, part, at);
  }

  bool try_anchors(const Sieve& sieve, std::uint64_t word, const Region& part, std::size_t at) {
    for (const Anchor& anchor : std::ranges::equal_range(sieve.anchors, word, {}, &Anchor::word)) {
      std::size_t steps = 1;
      if (anchor.position <= part.offset + at && counts_[anchor.form] < most_) {
        const std::uint64_t start = part.offset + at - anchor.position;
        const std::size_t same = agreement(forms_[anchor.form], start, part);
        const bool is_copy = same == forms_[anchor.form].size();
        if (is_copy) record(anchor.form, start);
        if (!is_copy || counts_[anchor.form] > kMostHitsPerForm) steps += same;
      }
      if (steps_left_.fetch_sub(static_cast<std::int64_t>(steps)) < 0) return false;
    }
    return true;
  }

  /// How many of the form's first bytes are at `start`.
  std::size_t agreement(const Form& form, std::uint64_t start, const Region& near) const {
    std::array<char, 64> scratch{};
    std::size_t same = 0;
    for (bool alike = true; alike && same < form.size();) {
      const std::uint64_t at = start + same;
      const std::string_view bytes = at >= near.offset && at < near.end()
                                         ? near.bytes.substr(at - near.offset)
                                         : image_.view({at, scratch.size()}, scratch);
      for (const char byte : bytes.substr(0, form.size() - same)) {
        alike = byte == form.at(same);
        if (!alike) break;
        ++same;
      }
    }
    wipe(scratch);
    return same;
  }

  void record(std::size_t form, std::uint64_t offset) {
    const std::scoped_lock lock(mutex_);
    if (counts_[form]++ < most_) offsets_[form].push_back(offset);
  }

  const Image& image_;
  std::span<const Form> forms_;
  std::size_t most_;
  Sieve narrow_;
  Sieve wide_;
  /// Near copies of a value that repeats itself would otherwise cost its length at every word.
  alignas(64) std::atomic<std::int64_t> steps_left_;
  std::vector<std::atomic<std::size_t>> counts_;
  std::mutex mutex_;
  std::vector<std::vector<std::uint64_t>> offsets_;
};

}  // namespace

Result<std::vector<std::vector<std::uint64_t>>> find_whole_copies(const Image& image,
                                                                  std::span<const Form> forms,
                                                                  std::size_t most) {
  constexpr std::size_t kPart = 256 * kKiB;
  std::vector<Region> parts;
  for (const Region& region : image.regions()) {
    for (std::size_t at = 0; at < region.bytes.size(); at += kPart) {
      parts.push_back({region.offset + at, region.bytes.substr(at, kPart)});
    }
  }
  if (parts.empty()) return std::vector<std::vector<std::uint64_t>>(forms.size());
  WholeSearch search(image, forms, most);
  // A part stays in the cache for both sieves. A batch is worth starting a thread for.
  constexpr std::size_t kBatch = 16;
  const std::size_t batches = (parts.size() + kBatch - 1) / kBatch;
  TRY(in_parallel(batches, search_threads(), [&](std::size_t batch) -> Result<void> {
    const std::size_t end = std::min(parts.size(), (batch + 1) * kBatch);
    for (std::size_t index = batch * kBatch; index < end; ++index) TRY(search.search(parts[index]));
    return {};
  }));
  return search.finish();
}

}  // namespace unclone::scan
