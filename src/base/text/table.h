// Rows of text in aligned columns.
#pragma once

#include <string>
#include <vector>

namespace unclone {

using Table = std::vector<std::vector<std::string>>;

/// Each cell is made printable, and kept to one line.
std::string format_table(const Table& rows);

}  // namespace unclone
