#include "catalog/sql/sqlite.h"

#include <fcntl.h>
#include <sqlite3.h>

#include <mutex>

#include "base/io/work_folder.h"
#include "catalog/sql/schema.h"

namespace unclone::catalog {
namespace {

using Connection = std::unique_ptr<sqlite3, decltype(&sqlite3_close)>;

int bind_value(sqlite3_stmt* statement, int position, const Value& value) {
  if (const auto* number = std::get_if<std::int64_t>(&value)) {
    return sqlite3_bind_int64(statement, position, *number);
  }
  if (const auto* text = std::get_if<std::string>(&value)) {
    return sqlite3_bind_text64(statement, position, text->data(), text->size(), nullptr,
                               SQLITE_UTF8);
  }
  if (const auto* blob = std::get_if<Blob>(&value)) {
    return sqlite3_bind_blob64(statement, position, blob->bytes.data(), blob->bytes.size(),
                               nullptr);
  }
  return sqlite3_bind_null(statement, position);
}

Row current_row(sqlite3_stmt* statement) {
  std::vector<Value> values(sqlite3_column_count(statement));
  for (int column = 0; Value & value : values) {
    const int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_INTEGER) {
      value = std::int64_t{sqlite3_column_int64(statement, column)};
    } else if (type != SQLITE_NULL) {
      const auto* const bytes = static_cast<const char*>(sqlite3_column_blob(statement, column));
      value = std::string(std::string_view(bytes, sqlite3_column_bytes(statement, column)));
    }
    ++column;
  }
  return Row(std::move(values));
}

class Sqlite final : public Database {
 public:
  Sqlite(Connection connection, Path file)
      : connection_(std::move(connection)), file_(std::move(file)) {}

  Result<std::vector<Row>> run(std::string_view sql,
                               const std::vector<Value>& parameters) override {
    const std::scoped_lock lock(mutex_);
    sqlite3_stmt* statement = nullptr;
    int status = sqlite3_prepare_v2(connection_.get(), sql.data(), static_cast<int>(sql.size()),
                                    &statement, nullptr);
    const std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> owner(statement,
                                                                           sqlite3_finalize);
    for (std::size_t at = 0; status == SQLITE_OK && at < parameters.size(); ++at) {
      const int position =
          sqlite3_bind_parameter_index(statement, fmt::format("${}", at + 1).c_str());
      status = bind_value(statement, position, parameters[at]);
    }
    if (status != SQLITE_OK) return failure(status);
    std::vector<Row> rows;
    while ((status = sqlite3_step(statement)) == SQLITE_ROW) rows.push_back(current_row(statement));
    if (status != SQLITE_DONE) return failure(status);
    return rows;
  }

  Result<void> transact(const std::function<Result<void>()>& work) override {
    const std::scoped_lock lock(mutex_);
    if (sqlite3_get_autocommit(connection_.get()) == 0) return work();
    TRY(change("BEGIN IMMEDIATE"));
    Result<void> outcome = work();
    if (outcome) outcome = change("COMMIT");
    if (!outcome) best_effort(change("ROLLBACK"));
    return outcome;
  }

 private:
  Failure failure(int status) const {
    return fail(status == SQLITE_FULL ? Fault::no_space : Fault::internal, "the catalog {}: {}",
                file_, sqlite3_errmsg(connection_.get()));
  }

  std::recursive_mutex mutex_;
  Connection connection_;
  Path file_;
};

}  // namespace

Result<std::unique_ptr<Database>> open_sqlite(const Path& file) {
  // SQLite does not wait for a process that is switching the same new file to WAL.
  const Fd guard = TRY(lock_file(file.string() + ".lock", 60s));
  // Made here to be private; SQLite gives its journal the same mode. It must not be opened again
  // later: closing any descriptor of the file would drop this process's locks on it.
  if (std::error_code ignored; !std::filesystem::exists(file, ignored)) {
    TRY(Fd::open(file, O_WRONLY | O_CREAT));
  }
  sqlite3* opened = nullptr;
  const int status = sqlite3_open_v2(file.c_str(), &opened, SQLITE_OPEN_READWRITE, nullptr);
  Connection connection(opened, sqlite3_close);
  if (status != SQLITE_OK)
    return fail(Fault::internal, "cannot open {}: {}", file, sqlite3_errstr(status));
  sqlite3_busy_timeout(opened, 30'000);
  auto database = std::make_unique<Sqlite>(std::move(connection), file);
  // The cache may grow to 64 MiB. With the default of 2, a large catalog is read call by call.
  for (const char* pragma :
       {"journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "cache_size = -65536"}) {
    TRY(database->change(fmt::format("PRAGMA {}", pragma)));
  }
  TRY(migrate(*database));
  return database;
}

}  // namespace unclone::catalog
