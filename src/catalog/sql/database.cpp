#include "catalog/sql/database.h"

namespace unclone::catalog {

std::optional<std::int64_t> Row::number_or_null() {
  const auto* const number = std::get_if<std::int64_t>(&values_.at(next_++));
  return number != nullptr ? std::optional(*number) : std::nullopt;
}

std::string Row::text() {
  Value& value = values_.at(next_++);
  if (auto* const blob = std::get_if<Blob>(&value)) return std::move(blob->bytes);
  if (auto* const string = std::get_if<std::string>(&value)) return std::move(*string);
  return {};
}

Result<void> Database::change(std::string_view sql, const std::vector<Value>& parameters) {
  TRY(run(sql, parameters));
  return {};
}

Result<std::vector<std::string>> Database::texts(std::string_view sql,
                                                 const std::vector<Value>& parameters) {
  return select<std::string>([](Row& row) { return Result<std::string>(row.text()); }, sql,
                             parameters);
}

}  // namespace unclone::catalog
