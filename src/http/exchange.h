// One request that another server answers.
//
// Neither side is trusted. Each message is parsed and written anew, with our own word on where its
// body ends, and the server's stream carries this request alone. So nothing in a body can pass for
// another request or response.
#pragma once

#include "http/bridge.h"
#include "http/parser.h"

namespace unclone::http {

class Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  /// A request whose head has been read.
  struct Begun {
    std::shared_ptr<Transport> client;
    std::shared_ptr<const Request> request;
    std::unique_ptr<RequestParser> parser;
    std::string input;
    Clock::time_point start;
  };

  /// `response` has a relay.
  Exchange(const Application& application, Begun begun, Response response);

  /// Returns whether the connection can take another request.
  asio::awaitable<bool> run();
  /// Afterwards: what the client has sent beyond this request.
  std::string take_input() { return std::move(bridge_.input()); }

 private:
  asio::awaitable<void> inbound();
  asio::awaitable<Result<void>> pass_request();
  std::string request_head() const;

  asio::awaitable<bool> answer();
  asio::awaitable<Result<void>> read_final_head();
  asio::awaitable<Result<void>> read_head();
  asio::awaitable<bool> pass_response();
  asio::awaitable<bool> pass_body(std::string output, bool chunked);
  asio::awaitable<void> tunnel(std::string head);
  std::string response_head(const HeaderList& own) const;
  void note(unsigned status) const;

  const Application* application_;
  std::shared_ptr<const Request> request_;
  std::unique_ptr<RequestParser> request_parser_;
  Clock::time_point start_;
  Bridge bridge_;
  Response response_;
  /// What the server is asked to switch to, if anything.
  std::string upgrade_;
  /// Closed once it is known whether it does.
  Mailbox<bool> decision_;
  bool switched_ = false;
  bool request_passed_ = false;

  std::unique_ptr<ResponseParser> response_parser_;
  ResponseHead head_;
  std::string from_server_;
};

}  // namespace unclone::http
