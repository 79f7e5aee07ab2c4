// The search for values that the host issued to a guest, which may have kept copies.
//
// It catches accidents. A guest that means to hide a value can, but no content makes the search
// quadratic, or end it with a wrong "none".
#pragma once

#include <deque>
#include <span>
#include <string_view>
#include <vector>

#include "base/secret.h"
#include "scan/image.h"
#include "scan/issued/form.h"

namespace unclone::scan {

struct Hit {
  /// An index into the values given.
  std::size_t secret = 0;
  Encoding encoding = Encoding::plain;
  /// One extent, or one for each page, in the value's order. A piece of a few bytes fits many
  /// pages, so trust the longest. A piece that only a hole supplies is left out.
  std::vector<Extent> pieces;
};

/// What a program holds once it has read `value` as text: UTF-8, with no byte order mark, no white
/// space around it, and no carriage return before a line feed.
Secret read_as_text(std::string_view value);

/// Whether `value`, as it is and as text, is long enough to be searched for.
bool is_searchable(std::string_view value);

/// All that is searched for on behalf of some values, which must outlive it.
struct SoughtForms {
  explicit SoughtForms(std::span<const std::string_view> values);

  std::deque<Secret> readings;
  /// Ordered by secret.
  std::vector<Form> forms;
};

/// Hits are ordered by secret. Fails with Fault::refused if the image is so full of
/// near copies that the search was given up: treat that as a hit.
Result<std::vector<Hit>> find_issued(const Image& image, std::span<const std::string_view> values);

}  // namespace unclone::scan
