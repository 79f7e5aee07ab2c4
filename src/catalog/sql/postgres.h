// The catalog of a fleet.
//
// Transactions are serializable, and one that loses to another is run again. Nothing is kept in a
// session, so a pooler may stand between.
#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "catalog/sql/postgres_connection.h"

namespace unclone::catalog {

class Postgres final : public Database {
 public:
  /// It connects when it is first used.
  explicit Postgres(PostgresSettings settings) : settings_(std::move(settings)) {}

  /// Brings its tables up to this version.
  Result<void> prepare();

  Result<std::vector<Row>> run(std::string_view sql, const std::vector<Value>& parameters) override;
  /// If the connection breaks during the commit, this waits until the server can say what became
  /// of it. So a failure always means that nothing has changed.
  Result<void> transact(const std::function<Result<void>()>& work) override;

  /// From now on a transaction fails once the lease with that fencing number has ended.
  void act_under(std::int64_t lease) { lease_ = lease; }
  /// From now on errors do not say why it cannot connect, which gives the server's address.
  void confide_in(std::function<void(std::string_view cause)> confidant);
  /// Drops the old entries from which `transact` learns of a commit.
  Result<void> forget_commits();

 private:
  /// Goes back to the pool when it is dropped.
  using Loan = std::shared_ptr<PostgresConnection>;

  /// Inside a transaction, that one's connection.
  Result<Loan> borrow();
  Result<std::unique_ptr<PostgresConnection>> take_or_connect();
  void take_back(std::unique_ptr<PostgresConnection> connection);
  /// False if it is to be run again.
  Result<bool> try_once(const std::function<Result<void>()>& work);
  Result<void> begin(PostgresConnection& connection) const;
  Result<bool> settle_doubt(const std::string& commit);

  const PostgresSettings settings_;
  std::atomic<std::int64_t> lease_ = 0;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<std::unique_ptr<PostgresConnection>> idle_;
  std::size_t lent_ = 0;
  std::map<std::thread::id, Loan> transactions_;
  /// The last failure to connect is repeated for a moment, so that requests do not queue up.
  Error outage_;
  Deadline outage_until_ = 0s;
  std::function<void(std::string_view)> confidant_;
  std::string last_cause_;
};

/// Tables of their own, for a benchmark or a test. They are dropped with it.
Result<std::shared_ptr<Postgres>> open_scratch_postgres(PostgresSettings settings);

}  // namespace unclone::catalog
