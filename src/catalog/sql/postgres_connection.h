// One connection to PostgreSQL. Every wait for the server has a deadline.
#pragma once

#include "base/deadline.h"
#include "catalog/sql/database.h"

struct pg_conn;
struct pg_result;

namespace unclone::catalog {

struct PostgresSettings {
  /// Without a password, which libpq takes from PGPASSWORD or its password file.
  std::string url;
  std::size_t connections = 16;
  /// How long an answer may take.
  Milliseconds patience = 30s;
  /// Where the tables are. Empty for the server's choice.
  std::string schema;
};

/// The error does not repeat the URL.
Result<void> check_postgres_url(const std::string& url);

/// For one thread at a time. A server that is out of reach gives Fault::unavailable.
class PostgresConnection {
 public:
  static Result<std::unique_ptr<PostgresConnection>> open(const PostgresSettings& settings);

  Result<std::vector<Row>> run(std::string_view sql, const std::vector<Value>& parameters);
  /// Several statements in one round trip. Returns how many rows they gave.
  Result<std::size_t> run_script(const std::string& sql);

  /// Whether the server has given up a transaction for the sake of another, since last asked.
  bool take_clash() { return std::exchange(clashed_, false); }
  /// False once it is unknown what the server has got.
  bool is_sound() const { return sound_; }
  /// Sound, outside any transaction, and not hung up on.
  bool is_idle() const;

 private:
  using Answer = std::unique_ptr<pg_result, void (*)(pg_result*)>;

  PostgresConnection(pg_conn* connection, Milliseconds patience);

  Result<std::vector<Answer>> await_answers(bool sent);
  Result<void> await_input(Deadline deadline);
  Failure break_off(std::string_view cause);
  Failure failure_of(const pg_result* answer);

  std::unique_ptr<pg_conn, void (*)(pg_conn*)> connection_;
  Milliseconds patience_;
  bool sound_ = true;
  bool clashed_ = false;
};

}  // namespace unclone::catalog
