#include "catalog/sql/postgres.h"

#include "base/random.h"
#include "base/text/text.h"
#include "catalog/sql/schema.h"

namespace unclone::catalog {

Result<void> Postgres::prepare() {
  // Of two nodes that made the same table at once, one would fail.
  PostgresSettings patient = settings_;
  patient.patience = 10min;
  const std::unique_ptr<PostgresConnection> guard = TRY(PostgresConnection::open(patient));
  TRY(guard->run_script("BEGIN; SELECT pg_advisory_xact_lock(hashtext('unclone migrations'))"));
  TRY(
      change("CREATE TABLE IF NOT EXISTS commits (id TEXT PRIMARY KEY, committed BOOLEAN NOT NULL, "
             "time TIMESTAMPTZ NOT NULL DEFAULT now())"));
  return migrate(*this);
}

Result<std::vector<Row>> Postgres::run(std::string_view sql, const std::vector<Value>& parameters) {
  return TRY(borrow())->run(sql, parameters);
}

Result<void> Postgres::transact(const std::function<Result<void>()>& work) {
  std::unique_lock lock(mutex_);
  const bool inside_another = transactions_.contains(std::this_thread::get_id());
  lock.unlock();
  if (inside_another) return work();

  const Deadline deadline = settings_.patience;
  for (Milliseconds most = 2ms; !TRY(try_once(work)); most = std::min(2 * most, 128ms)) {
    if (deadline.passed())
      return fail(Fault::busy, "too many requests are changing the same records; try again");
    std::this_thread::sleep_for(Milliseconds(random_number() % most.count()));
  }
  return {};
}

Result<bool> Postgres::try_once(const std::function<Result<void>()>& work) {
  Loan connection = TRY(borrow());
  const auto with_connection = [&] {
    const std::shared_ptr<void> bound(nullptr, [this](void* /*nothing*/) {
      const std::scoped_lock lock(mutex_);
      transactions_.erase(std::this_thread::get_id());
    });
    std::unique_lock lock(mutex_);
    transactions_.emplace(std::this_thread::get_id(), connection);
    lock.unlock();
    return work();
  };
  Result<void> outcome = begin(*connection).and_then(with_connection);
  if (outcome && connection->is_sound()) {
    const std::string commit = to_hex(random_bytes(16));
    const Result<std::size_t> ended = connection->run_script(
        fmt::format("INSERT INTO commits (id, committed) VALUES ('{}', true); COMMIT", commit));
    if (ended) return true;
    if (!connection->is_sound()) {
      connection.reset();
      return settle_doubt(commit);
    }
    outcome = Failure(ended.error());
  }
  best_effort(connection->run_script("ROLLBACK"));
  if (connection->take_clash() || outcome) return false;
  return Failure(std::move(outcome).error());
}

Result<void> Postgres::begin(PostgresConnection& connection) const {
  // A node that hangs must not keep rows locked.
  std::string script =
      "BEGIN ISOLATION LEVEL SERIALIZABLE; SET LOCAL idle_in_transaction_session_timeout = '10s'";
  const std::int64_t lease = lease_;
  if (lease != 0) script += fmt::format("; SELECT 1 FROM leases WHERE fence = {}", lease);
  if (TRY(connection.run_script(script)) > 0 || lease == 0) return {};
  return fail(Fault::unavailable, "lease {} was not renewed in time, and the fleet has ended it",
              lease);
}

/// Taking the commit's ID waits for a transaction that has it, and fails one that comes later.
Result<bool> Postgres::settle_doubt(const std::string& commit) {
  for (;;) {
    Result<std::vector<Row>> answer =
        run("INSERT INTO commits (id, committed) VALUES ($1, false) ON CONFLICT (id) "
            "DO UPDATE SET id = $1 RETURNING committed",
            {commit});
    if (answer) return answer->at(0).number() != 0;
    TRY(back_off(250ms));
  }
}

void Postgres::confide_in(std::function<void(std::string_view cause)> confidant) {
  const std::scoped_lock lock(mutex_);
  confidant_ = std::move(confidant);
}

Result<void> Postgres::forget_commits() {
  // After an outage of any length, those in doubt have an hour to ask.
  return change(
      "DELETE FROM commits WHERE GREATEST(time, pg_postmaster_start_time()) < now() - INTERVAL '1 "
      "hour'");
}

Result<Postgres::Loan> Postgres::borrow() {
  std::unique_lock lock(mutex_);
  if (const auto own = transactions_.find(std::this_thread::get_id()); own != transactions_.end())
    return own->second;
  if (!returned_.wait_for(lock, settings_.patience, [&] { return lent_ < settings_.connections; }))
    return fail(Fault::unavailable, "all connections to the fleet's database are taken");
  ++lent_;
  lock.unlock();
  Result<std::unique_ptr<PostgresConnection>> connection = take_or_connect();
  if (!connection) take_back(nullptr);
  return Loan(TRY(std::move(connection)).release(), [this](PostgresConnection* used) {
    take_back(std::unique_ptr<PostgresConnection>(used));
  });
}

Result<std::unique_ptr<PostgresConnection>> Postgres::take_or_connect() {
  std::unique_lock lock(mutex_);
  if (!outage_until_.passed()) return Failure(outage_);
  while (!idle_.empty()) {
    std::unique_ptr<PostgresConnection> connection = std::move(idle_.back());
    idle_.pop_back();
    if (connection->is_idle()) return connection;
  }
  lock.unlock();
  Result<std::unique_ptr<PostgresConnection>> connection = PostgresConnection::open(settings_);
  lock.lock();
  if (connection) {
    last_cause_.clear();
    return connection;
  }
  outage_ = connection.error();
  outage_until_ = 200ms;
  if (!confidant_) return connection;
  if (std::exchange(last_cause_, outage_.message) != outage_.message) confidant_(outage_.message);
  outage_.message = "the fleet's database is unavailable; the node's log says why";
  return Failure(outage_);
}

void Postgres::take_back(std::unique_ptr<PostgresConnection> connection) {
  const std::scoped_lock lock(mutex_);
  --lent_;
  if (connection && connection->is_idle()) {
    connection->take_clash();
    idle_.push_back(std::move(connection));
  }
  returned_.notify_one();
}

Result<std::shared_ptr<Postgres>> open_scratch_postgres(PostgresSettings settings) {
  settings.schema = "unclone_scratch_" + to_hex(random_bytes(8));
  const std::shared_ptr<Postgres> owner = std::make_shared<Postgres>(settings);
  TRY(owner->change("CREATE SCHEMA " + settings.schema));
  std::shared_ptr<Postgres> database(owner.get(), [owner, name = settings.schema](Postgres*) {
    best_effort(owner->change(fmt::format("DROP SCHEMA {} CASCADE", name)));
  });
  TRY(database->prepare());
  return database;
}

}  // namespace unclone::catalog
