#include "cli/display/fitted_table.h"

#include <algorithm>

namespace unclone::cli {
namespace {

/// In bytes, which are never fewer than the cells of a terminal that they take.
std::size_t width_of_column(const Table& table, std::size_t column) {
  std::size_t width = 0;
  for (const auto& row : table) width = std::max(width, row[column].size());
  return width;
}

std::size_t width_of_table(const Table& table) {
  constexpr std::size_t kGap = 2;
  std::size_t width = 0;
  for (std::size_t column = 0; column < table.front().size(); ++column)
    width += (column == 0 ? 0 : kGap) + width_of_column(table, column);
  return width;
}

void cut_cell(std::string& cell, std::size_t width, std::string_view ending) {
  if (cell.size() <= width) return;
  std::size_t end = width - ending.size();
  while (end > 0 && (static_cast<unsigned char>(cell[end]) & 0xc0U) == 0x80) --end;  // In UTF-8.
  cell.resize(end);
  cell += ending;
}

void narrow_column(Table& table, std::size_t width, const Narrowing& step) {
  const auto column = std::ranges::find(table.front(), step.heading) - table.front().begin();
  if (column == std::ssize(table.front())) return;
  const std::size_t others = width_of_table(table) - width_of_column(table, column);
  const std::size_t room = step.is_id || others > width ? 0 : width - others;
  for (auto& row : table) {
    if (step.least == 0) {
      row.erase(row.begin() + column);
    } else {
      cut_cell(row[column], std::max(room, step.least), step.is_id ? "" : "...");
    }
  }
}

}  // namespace

Table fit_table(Table table, std::size_t width, std::span<const Narrowing> steps) {
  for (auto& row : table) {
    for (std::string& cell : row) std::ranges::replace(cell, '\t', ' ');
  }
  for (const Narrowing& step : steps) {
    if (width_of_table(table) > width) narrow_column(table, width, step);
  }
  return table;
}

}  // namespace unclone::cli
