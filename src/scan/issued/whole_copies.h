// Finds the forms of issued values that lie in one piece.
#pragma once

#include "scan/issued/form.h"

namespace unclone::scan {

/// For each form, the offsets of up to kMostHitsPerForm copies, in order.
Result<std::vector<std::vector<std::uint64_t>>> find_whole_copies(const Image& image,
                                                                  std::span<const Form> forms);

}  // namespace unclone::scan
