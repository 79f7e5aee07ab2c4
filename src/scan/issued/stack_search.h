// The search for issued values in a memory or a disk that is made of parts which never change.
//
// Each part is read once for each value, to find its traces. All else is decided on those pages.
#pragma once

#include <functional>

#include "delta/stack.h"
#include "scan/issued/issued.h"
#include "scan/issued/known_traces.h"

namespace unclone::scan {

/// A delta or a memory image, which must outlive this.
struct Source {
  std::string id;
  /// What it hides of the sources beneath it.
  std::span<const Extent> held;
  /// All the rest of it is zeros.
  std::span<const Extent> data;
  std::span<const delta::Origin> origins;
  /// Maps those runs of `data`.
  std::function<Result<Image>(const Extents&)> map;
};

std::vector<Source> sources_of(const delta::Stack& stack);

struct StackFindings {
  /// The forms that `find_issued` finds in the whole content.
  std::vector<Hit> hits;
  /// For each value without a hit, the sources that must lose their hidden pages before no copy of
  /// it is left. Mostly there are none.
  std::vector<std::vector<std::size_t>> hiding;
  /// The bytes that were searched for the first time for some value.
  std::uint64_t searched = 0;
};

/// `sources` are lowest first. Tenants learn nothing from each other's searches, whose speed would
/// tell one that another has the same value. Fails as `find_issued` does.
Result<StackFindings> search_stack(std::span<const Source> sources,
                                   std::span<const std::string_view> values, KnownTraces& known,
                                   std::string_view tenant);

}  // namespace unclone::scan
