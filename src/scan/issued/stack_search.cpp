#include "scan/issued/stack_search.h"

#include <map>

#include "base/digest.h"
#include "scan/issued/traces.h"

namespace unclone::scan {
namespace {

class StackSearch {
 public:
  StackSearch(std::span<const Source> sources, std::span<const std::string_view> values,
              KnownTraces& known, std::string_view tenant)
      : sources_(sources), values_(values), known_(&known), tenant_(tenant) {}

  Result<StackFindings> run() && {
    for (const Source& source : sources_) traces_.push_back(TRY(traces_in(source, values_)));
    TRY(map_traces());
    TRY(add_short_pieces());
    found_.hits = TRY(find_visible());
    TRY(find_hidden());
    return std::move(found_);
  }

 private:
  std::string digest_of(std::string_view kind, std::string_view bytes) const {
    static const Secret kSalt = Secret::random(16);
    return Digest().add(kSalt.reveal()).add_field(tenant_).add_field(kind).add(bytes).finish();
  }
  std::string digest_of(std::string_view value) const { return digest_of("value", value); }
  std::string digest_of(const ShortPiece& piece) const {
    return digest_of(piece.edge == Edge::start ? "start" : "end", piece.bytes.reveal());
  }

  /// Adds those of its origins' traces that the source has. Returns the origins that are known.
  std::vector<const delta::Origin*> inherit(const Source& source, const std::string& digest,
                                            Extents& traces) const {
    std::vector<const delta::Origin*> seen;
    for (const delta::Origin& origin : source.origins) {
      const std::optional<Extents> theirs = known_->recall(origin.id, digest);
      if (!theirs) continue;
      traces = unite(traces, overlap(*theirs, origin.runs));
      seen.push_back(&origin);
    }
    return seen;
  }

  template <class Sought>
  Result<std::vector<Extents>> traces_in(const Source& source, std::span<const Sought> all) {
    std::vector<Extents> traces(all.size());
    // Those that need the same pages share a pass.
    std::map<std::vector<const delta::Origin*>, std::vector<std::size_t>> passes;
    for (std::size_t at = 0; at < all.size(); ++at) {
      const std::string digest = digest_of(all[at]);
      if (std::optional<Extents> known = known_->recall(source.id, digest)) {
        traces[at] = *std::move(known);
      } else {
        passes[inherit(source, digest, traces[at])].push_back(at);
      }
    }
    for (const auto& [seen, which] : passes) {
      Extents unseen(source.data.begin(), source.data.end());
      for (const delta::Origin* const origin : seen) unseen = without(unseen, origin->runs);
      found_.searched += length_of(unseen);
      std::vector<Sought> some;
      for (const std::size_t at : which) some.push_back(all[at]);
      const std::vector<Extents> fresh = TRY(find_traces(TRY(source.map(unseen)), some));
      for (std::size_t next = 0; const std::size_t at : which) {
        traces[at] = overlap(unite(traces[at], overlap(fresh[next++], unseen)), source.data);
        known_->remember(source.id, digest_of(all[at]), traces[at]);
      }
    }
    return traces;
  }

  Result<void> map_traces() {
    mapped_.clear();
    for (std::size_t at = 0; at < sources_.size(); ++at) {
      Extents pages;
      for (const Extents& of_value : traces_[at]) pages = unite(pages, of_value);
      mapped_.push_back(TRY(sources_[at].map(pages)));
    }
    return {};
  }

  /// The traces in all sources, whether hidden or not.
  Image side_by_side() const {
    constexpr std::uint64_t kLargerThanAnyDisk = std::uint64_t{1} << 48;
    std::vector<Region> regions;
    for (std::size_t at = 0; at < mapped_.size(); ++at) {
      for (const Region& region : mapped_[at].regions())
        regions.push_back({(at * kLargerThanAnyDisk) + region.offset, region.bytes});
    }
    return Image(std::move(regions));
  }

  Image laid_over_each_other(std::span<const Image> images) const {
    Image whole;
    for (std::size_t at = 0; at < images.size(); ++at) {
      if (whole.regions().empty() && images[at].regions().empty()) continue;
      whole = whole.with(images[at], {sources_[at].held.begin(), sources_[at].held.end()});
    }
    return whole;
  }

  Result<void> add_short_pieces() {
    const std::vector<ShortPiece> pieces = TRY(needed_short_pieces(side_by_side(), values_));
    if (pieces.empty()) return {};
    for (std::size_t at = 0; at < sources_.size(); ++at) {
      const std::vector<Extents> pages = TRY(traces_in(sources_[at], std::span(pieces)));
      for (std::size_t next = 0; const ShortPiece& piece : pieces)
        traces_[at][piece.secret] = unite(traces_[at][piece.secret], pages[next++]);
    }
    return map_traces();
  }

  Result<std::vector<Hit>> find_visible() {
    Result<std::vector<Hit>> hits = find_issued(laid_over_each_other(mapped_), values_);
    if (hits || hits.error().fault != Fault::refused) return hits;
    // A larger image is allowed more near copies.
    std::vector<Image> images;
    for (const Source& source : sources_) {
      images.push_back(TRY(source.map({source.data.begin(), source.data.end()})));
      found_.searched += length_of(source.data);
    }
    return find_issued(laid_over_each_other(images), values_);
  }

  std::vector<std::size_t> sources_with_hidden_traces(std::size_t value) const {
    std::vector<std::size_t> found;
    for (std::size_t at = 0; at < sources_.size(); ++at) {
      const Extents& traces = traces_[at][value];
      const auto hides = [&](const Source& above) { return !overlap(traces, above.held).empty(); };
      if (!traces.empty() && std::ranges::any_of(sources_.subspan(at + 1), hides))
        found.push_back(at);
    }
    return found;
  }

  /// A trace may be one by chance, so it counts only if all the traces together make a copy.
  Result<void> find_hidden() {
    found_.hiding.resize(values_.size());
    for (std::size_t value = 0; value < values_.size(); ++value) {
      if (std::ranges::binary_search(found_.hits, value, {}, &Hit::secret)) continue;
      std::vector<std::size_t> suspects = sources_with_hidden_traces(value);
      if (suspects.empty()) continue;
      const auto copies = find_issued(side_by_side(), values_.subspan(value, 1));
      if (!copies && copies.error().fault != Fault::refused) return Failure(copies.error());
      if (!copies || !copies->empty()) found_.hiding[value] = std::move(suspects);
    }
    return {};
  }

  std::span<const Source> sources_;
  std::span<const std::string_view> values_;
  KnownTraces* known_;
  std::string_view tenant_;
  /// By source, and then by value.
  std::vector<std::vector<Extents>> traces_;
  /// For each source, the traces of all values.
  std::vector<Image> mapped_;
  StackFindings found_;
};

}  // namespace

std::vector<Source> sources_of(const delta::Stack& stack) {
  std::vector<Source> sources;
  sources.reserve(stack.deltas.size());
  for (const auto& delta : stack.deltas) {
    sources.push_back({delta->id.text, delta->held, delta->data, delta->origins,
                       [delta](const Extents& runs) { return Image::map(delta->file, runs); }});
  }
  return sources;
}

Result<StackFindings> search_stack(std::span<const Source> sources,
                                   std::span<const std::string_view> values, KnownTraces& known,
                                   std::string_view tenant) {
  return StackSearch(sources, values, known, tenant).run();
}

}  // namespace unclone::scan
