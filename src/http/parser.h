// Reads one HTTP/1.1 message from an untrusted peer, as its bytes arrive.
#pragma once

#include "http/message.h"

namespace unclone::http {

/// It refuses a message whose end two readers could see at different places, and drops trailers.
class Parser {
 public:
  static constexpr std::size_t kLargestHead = std::size_t{32} << 10;

  Parser(const Parser&) = delete;
  Parser& operator=(const Parser&) = delete;

  /// Appends what there is of the body, and removes from `input` what it has used.
  Result<void> read_body(std::string& input, std::string& body);
  /// The input is at its end. Returns whether the message is whole.
  bool read_end();
  bool done() const;

  // These are known once the head is.
  bool keep_alive() const;
  bool chunked() const;
  /// HTTP/1.0, which has neither chunks nor interim responses.
  bool is_old() const;
  std::optional<std::uint64_t> length() const;

  struct State;

 protected:
  explicit Parser(std::unique_ptr<State> state);
  ~Parser();

  std::unique_ptr<State> state_;
};

class RequestParser : public Parser {
 public:
  RequestParser();

  /// Removes from `input` what it has used. Returns whether the head is complete, and `request`
  /// filled in.
  Result<bool> read_head(std::string& input, Request& request);
};

struct ResponseHead {
  unsigned status = 0;
  std::string reason;
  HeaderList headers;
};

class ResponseParser : public Parser {
 public:
  /// `method` is the request's: the answer to HEAD has no body, whatever it announces.
  explicit ResponseParser(std::string_view method);

  Result<bool> read_head(std::string& input, ResponseHead& head);
};

}  // namespace unclone::http
