// A client's socket and a server's stream, between which bytes move both ways at once.
//
// Two coroutines on the server's thread share it. The inbound one reads the client and sends to the
// server. The outbound one receives from the server and writes to the client, and keeps the time.
// Each holds one piece at most, so a side that does not read stops the other and fills no memory.
#pragma once

#include "http/mailbox.h"
#include "http/message.h"
#include "http/transport.h"

namespace unclone::http {

class Bridge {
 public:
  /// `input` is what has been read from the client and not used.
  Bridge(std::shared_ptr<Transport> client, std::shared_ptr<Upstream> server, std::string input);

  Transport& client() { return *client_; }
  std::string& input() { return input_; }

  /// How long both directions may stand still, from now on.
  void set_patience(Milliseconds patience);
  /// Lets go of the server. Sends and receives fail from here on, the latter with `cause`.
  void hang_up(Error cause);
  /// The server will then see an orderly end, and not a reset.
  void note_whole();

  // For the inbound coroutine.
  asio::awaitable<bool> read();
  asio::awaitable<bool> send(std::string data, bool last);
  /// Passes on all that the client sends, and its end.
  asio::awaitable<void> tunnel_in();
  void note_inbound_over();

  // For the outbound one.
  /// Empty once the server has ended its side.
  asio::awaitable<Result<std::string>> receive();
  asio::awaitable<bool> write(std::string bytes);
  /// Passes on `first`, all that the server sends, and its end. Returns when both sides are done.
  asio::awaitable<void> tunnel_out(std::string first);
  /// Waits for the inbound coroutine. At the deadline it closes the socket, and returns false.
  asio::awaitable<bool> join(Deadline deadline);

 private:
  std::shared_ptr<Transport> client_;
  std::shared_ptr<Upstream> server_;
  std::string input_;
  std::shared_ptr<Mailbox<Result<std::string>>> received_;
  std::shared_ptr<Mailbox<Result<void>>> taken_;
  Mailbox<bool> inbound_end_;
  bool inbound_over_ = false;
  Error cause_;
  Milliseconds patience_ = kStallTime;
  Deadline stall_ = kStallTime;
};

}  // namespace unclone::http
