// A table that is no wider than the terminal.
#pragma once

#include <span>

#include "base/text/table.h"

namespace unclone::cli {

/// One step that makes a column narrower.
struct Narrowing {
  std::string_view heading;
  /// It is cut as far as is needed, but to no less than this. With 0 it is left out.
  std::size_t least = 0;
  /// Otherwise a cell that is cut ends in "...". The start of an ID is of use as it is.
  bool is_id = false;
};

/// Takes as many of the steps as are needed, in their order. The first row has the headings.
Table fit_table(Table table, std::size_t width, std::span<const Narrowing> steps);

}  // namespace unclone::cli
