// The requests of one client, one after the other.
#pragma once

#include "base/process/tasks.h"
#include "http/condition_watch.h"
#include "http/message.h"
#include "http/parser.h"
#include "http/transport.h"

namespace unclone::http {

/// Who a connection is known to come from.
enum class Origin : std::uint8_t { anyone, tls_proxy, owner, node };

/// A client that is slow only ever waits for itself: nothing here blocks the server's thread.
class Connection {
 public:
  Connection(std::shared_ptr<Transport> transport, const Application& application, Tasks& handlers,
             ConditionWatch& conditions, Origin origin)
      : transport_(std::move(transport)),
        application_(&application),
        handlers_(&handlers),
        conditions_(&conditions),
        origin_(origin) {}

  asio::awaitable<void> serve();

 private:
  using Handler = std::function<Response(const Request&)>;

  /// Returns whether the connection can take another request.
  asio::awaitable<bool> serve_one();
  asio::awaitable<Result<void>> read_head();
  asio::awaitable<Result<void>> read_body(std::string* body, Deadline deadline);
  asio::awaitable<Result<Response>> produce();
  asio::awaitable<Result<Response>> run_handler(const Handler* handler);
  asio::awaitable<Result<void>> upload(std::shared_ptr<Sink> sink);
  asio::awaitable<bool> relay(Response* response, Clock::time_point start);
  /// Returns whether the client has got all of the body.
  asio::awaitable<bool> stream(std::shared_ptr<Source> source);

  std::shared_ptr<Transport> transport_;
  const Application* application_;
  Tasks* handlers_;
  ConditionWatch* conditions_;
  Origin origin_;
  std::string input_;
  std::unique_ptr<RequestParser> parser_;
  std::shared_ptr<Request> request_;
  bool continued_ = false;
};

}  // namespace unclone::http
