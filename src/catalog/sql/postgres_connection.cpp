#include "catalog/sql/postgres_connection.h"

#include <libpq-fe.h>
#include <poll.h>

#include <array>

#include "base/text/text.h"
#include "catalog/sql/postgres_values.h"

namespace unclone::catalog {
namespace {

Failure out_of_reach(std::string_view cause) {
  return fail(Fault::unavailable, "the fleet's database is unavailable: {}",
              printable(trim(first_line(cause))));
}

Row row_of(const PGresult* answer, int row) {
  std::vector<Value> values(PQnfields(answer));
  for (int column = 0; Value & value : values) {
    if (PQgetisnull(answer, row, column) == 0) {
      value =
          from_postgres({PQftype(answer, column), std::string(PQgetvalue(answer, row, column),
                                                              PQgetlength(answer, row, column))});
    }
    ++column;
  }
  return Row(std::move(values));
}

}  // namespace

Result<void> check_postgres_url(const std::string& url) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(
      PQconninfoParse(url.c_str(), nullptr), PQconninfoFree);
  if (!options || (!url.starts_with("postgresql://") && !url.starts_with("postgres://")))
    return fail(Fault::invalid, "give it as postgresql://USER@HOST/DATABASE");
  for (const PQconninfoOption* at = options.get(); at->keyword != nullptr; at = std::next(at)) {
    if (at->val != nullptr && std::string_view(at->keyword).ends_with("password"))
      return fail(Fault::invalid, "it must hold no password; set PGPASSWORD or PGPASSFILE");
  }
  return {};
}

PostgresConnection::PostgresConnection(pg_conn* connection, Milliseconds patience)
    : connection_(connection, PQfinish), patience_(patience) {}

Result<std::unique_ptr<PostgresConnection>> PostgresConnection::open(
    const PostgresSettings& settings) {
  const std::string options = settings.schema.empty() ? "" : "-c search_path=" + settings.schema;
  // The URL wins over what stands before it. A network that is cut shows within seconds.
  const std::array<std::pair<const char*, const char*>, 10> given = {{
      {"application_name", "unclone"},
      {"connect_timeout", "3"},
      {"tcp_user_timeout", "5000"},
      {"keepalives_idle", "2"},
      {"keepalives_interval", "1"},
      {"target_session_attrs", "read-write"},
      {"dbname", settings.url.c_str()},
      {"client_encoding", "UTF8"},
      {"options", options.c_str()},
      {nullptr, nullptr},
  }};
  std::vector<const char*> keywords;
  std::vector<const char*> values;
  for (const auto& [keyword, value] : given) {
    keywords.push_back(keyword);
    values.push_back(value);
  }
  std::unique_ptr<PostgresConnection> opened(new PostgresConnection(
      PQconnectdbParams(keywords.data(), values.data(), 1), settings.patience));
  PGconn* const connection = opened->connection_.get();
  if (PQstatus(connection) != CONNECTION_OK || PQsetnonblocking(connection, 1) != 0)
    return out_of_reach(PQerrorMessage(connection));
  PQsetNoticeProcessor(connection, [](void* /*context*/, const char* /*notice*/) {}, nullptr);
  return opened;
}

Result<std::vector<Row>> PostgresConnection::run(std::string_view sql,
                                                 const std::vector<Value>& parameters) {
  std::vector<PostgresValue> encoded;
  std::ranges::transform(parameters, std::back_inserter(encoded), to_postgres);
  std::vector<Oid> types;
  std::vector<const char*> values;
  std::vector<int> lengths;
  for (const PostgresValue& value : encoded) {
    types.push_back(value.type);
    values.push_back(value.type == 0 ? nullptr : value.bytes.data());
    lengths.push_back(static_cast<int>(value.bytes.size()));
  }
  const std::vector<int> binary(encoded.size(), 1);
  const bool sent =
      sound_ && PQsendQueryParams(connection_.get(), std::string(sql).c_str(),
                                  static_cast<int>(encoded.size()), types.data(), values.data(),
                                  lengths.data(), binary.data(), 1) == 1;
  std::vector<Row> rows;
  for (const Answer& answer : TRY(await_answers(sent))) {
    for (int row = 0; row < PQntuples(answer.get()); ++row)
      rows.push_back(row_of(answer.get(), row));
  }
  return rows;
}

Result<std::size_t> PostgresConnection::run_script(const std::string& sql) {
  const bool sent = sound_ && PQsendQuery(connection_.get(), sql.c_str()) == 1;
  std::size_t rows = 0;
  for (const Answer& answer : TRY(await_answers(sent))) rows += PQntuples(answer.get());
  return rows;
}

bool PostgresConnection::is_idle() const {
  pollfd socket{PQsocket(connection_.get()), POLLIN, 0};
  return sound_ && PQtransactionStatus(connection_.get()) == PQTRANS_IDLE &&
         ::poll(&socket, 1, 0) == 0;
}

Result<std::vector<PostgresConnection::Answer>> PostgresConnection::await_answers(bool sent) {
  if (!sent) return break_off(sound_ ? PQerrorMessage(connection_.get()) : "the connection broke");
  const Deadline deadline = patience_;
  std::vector<Answer> answers;
  for (;;) {
    TRY(await_input(deadline));
    Answer answer(PQgetResult(connection_.get()), PQclear);
    if (!answer) break;
    answers.push_back(std::move(answer));
  }
  for (const Answer& answer : answers) {
    if (PQresultStatus(answer.get()) == PGRES_FATAL_ERROR) return failure_of(answer.get());
  }
  return answers;
}

Result<void> PostgresConnection::await_input(Deadline deadline) {
  PGconn* const connection = connection_.get();
  for (;;) {
    const int unsent = PQflush(connection);
    if (unsent == 0 && PQisBusy(connection) == 0) return {};
    if (unsent < 0) return break_off(PQerrorMessage(connection));
    // A stop signal does not end this wait: what a process holds must be given back as it unwinds.
    pollfd socket{PQsocket(connection), static_cast<short>(POLLIN | (unsent > 0 ? POLLOUT : 0)), 0};
    if (::poll(&socket, 1, deadline.poll_timeout()) == 0)
      return break_off(fmt::format("it did not answer within {} ms", patience_.count()));
    if (PQconsumeInput(connection) == 0) return break_off(PQerrorMessage(connection));
  }
}

Failure PostgresConnection::break_off(std::string_view cause) {
  sound_ = false;
  return out_of_reach(cause);
}

/// By the codes in the appendix "PostgreSQL Error Codes" of its manual.
Failure PostgresConnection::failure_of(const pg_result* answer) {
  const char* const state = PQresultErrorField(answer, PG_DIAG_SQLSTATE);
  const char* const text = PQresultErrorField(answer, PG_DIAG_MESSAGE_PRIMARY);
  if (state == nullptr || text == nullptr) return break_off(PQerrorMessage(connection_.get()));
  const std::string_view code = state;
  // The connection, the operator, an idle transaction, and a standby behind a pooler, which refuses
  // both to write and to be serializable.
  if (code.starts_with("08") || code.starts_with("57") || code == "25P03" || code == "25006" ||
      code == "0A000")
    return break_off(text);
  clashed_ = clashed_ || code == "40001" || code == "40P01";
  if (code.starts_with("40") || code == "23505")
    return fail(Fault::busy, "another request is changing the same record; try again");
  return fail(code == "53100" ? Fault::no_space : Fault::internal, "the fleet's database: {}",
              printable(text));
}

}  // namespace unclone::catalog
