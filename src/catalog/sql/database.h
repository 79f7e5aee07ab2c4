// A SQL database. The catalog's statements keep to what SQLite and PostgreSQL have in common.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/io/wait.h"

namespace unclone::catalog {

struct Blob {
  std::string bytes;
};

using Value = std::variant<std::monostate, std::int64_t, std::string, Blob>;

template <class T>
Value nullable(const std::optional<T>& value) {
  return value ? Value(*value) : Value();
}

inline Value truth(bool value) {
  return std::int64_t{value ? 1 : 0};
}

/// Gives out its columns from left to right.
class Row {
 public:
  explicit Row(std::vector<Value> values) : values_(std::move(values)) {}

  std::optional<std::int64_t> number_or_null();
  std::int64_t number() { return number_or_null().value_or(0); }
  /// Text or a blob. Null is empty.
  std::string text();
  const std::vector<Value>& values() const { return values_; }

 private:
  std::vector<Value> values_;
  std::size_t next_ = 0;
};

/// Any thread may use it.
class Database {
 public:
  Database() = default;
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  virtual ~Database() = default;

  /// Runs one statement, whose parameters are $1, $2 and so on. Outside a transaction, a change is
  /// durable when this returns.
  virtual Result<std::vector<Row>> run(std::string_view sql,
                                       const std::vector<Value>& parameters) = 0;

  /// All that `work` does on this thread happens at one instant, or not at all if it fails.
  /// A transaction inside another is part of it. `work` may be run more than once.
  virtual Result<void> transact(const std::function<Result<void>()>& work) = 0;

  Result<void> change(std::string_view sql, const std::vector<Value>& parameters = {});

  /// Turns each row into a record.
  template <class Record>
  Result<std::vector<Record>> select(Result<Record> (*read)(Row&), std::string_view sql,
                                     const std::vector<Value>& parameters = {}) {
    std::vector<Record> records;
    for (Row& row : TRY(run(sql, parameters))) records.push_back(TRY(read(row)));
    return records;
  }

  template <class Record>
  Result<std::optional<Record>> select_one(Result<Record> (*read)(Row&), std::string_view sql,
                                           const std::vector<Value>& parameters) {
    std::vector<Record> records = TRY(select(read, sql, parameters));
    if (records.empty()) return std::nullopt;
    return std::move(records.front());
  }

  /// The first column of each row.
  Result<std::vector<std::string>> texts(std::string_view sql,
                                         const std::vector<Value>& parameters);
};

/// Repeats `work` until the database is back, for a step that must not be left undone.
template <class Work>
auto retry_until_available(const Work& work) -> decltype(work()) {
  for (;;) {
    auto done = work();
    if (done || (done.error().fault != Fault::unavailable && done.error().fault != Fault::busy))
      return done;
    TRY(back_off(250ms));
  }
}

}  // namespace unclone::catalog
