// Finds the forms of issued values that lie in one piece.
#pragma once

#include "scan/issued/form.h"

namespace unclone::scan {

/// For each form, the offsets of up to `most` copies, in order.
Result<std::vector<std::vector<std::uint64_t>>> find_whole_copies(const Image& image,
                                                                  std::span<const Form> forms,
                                                                  std::size_t most);

}  // namespace unclone::scan
