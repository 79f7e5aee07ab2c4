// All that the proxy reads: a guest's response, in pieces of any size, and a client's headers.
#include <array>

#include "api/proxy/browser.h"
#include "api/proxy/edits.h"
#include "http/headers.h"
#include "http/parser.h"

namespace unclone::api::proxy {
namespace {

/// What is passed on must read as one head with the same number of headers.
void check_rewritten(const http::HeaderList& headers) {
  std::string text = http::format_head("HTTP/1.1 200 OK", headers);
  if (text.size() >= http::Parser::kLargestHead) return;
  http::ResponseParser parser("GET");
  http::ResponseHead head;
  if (!parser.read_head(text, head).value_or(false) || !text.empty() ||
      head.headers.size() != headers.size() || parser.length() || parser.chunked()) {
    std::abort();
  }
}

void read_response(std::string_view text, std::size_t step) {
  http::ResponseParser parser("GET");
  http::ResponseHead head;
  std::string input;
  std::string body;
  bool has_head = false;
  for (std::size_t at = 0; at < text.size() && !parser.done(); at += step) {
    input += text.substr(at, step);
    const Result<bool> complete = has_head ? true : parser.read_head(input, head);
    has_head = complete.value_or(false);
    if (!complete || (has_head && !parser.read_body(input, body))) return;
  }
  if (parser.read_end() && body.size() != parser.length().value_or(body.size()) && !body.empty())
    std::abort();
  http::HeaderList headers = http::end_to_end(head.headers);
  edit_for_client(headers, {}, true);
  check_rewritten(headers);
}

void read_port_request(std::string text) {
  http::RequestParser parser;
  http::Request request;
  if (!parser.read_head(text, request).value_or(false)) return;
  const Destination to =
      destination_of(request, "x").value_or(Destination()).value_or(Destination{{}, 80, true});
  const Passes passes(Secret("key"));
  if (!passes.read_cookies(request, to, 0).empty()) std::abort();
  if (Passes::is_login(request) && passes.read_login(request, to, 0)) std::abort();
  best_effort(check_own_origin(request));
  http::HeaderList headers = http::end_to_end(request.header_list);
  edit_for_guest(headers, to, {}, forwarded_headers(request));
  check_rewritten(headers);
}

}  // namespace
}  // namespace unclone::api::proxy

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const std::string text(data, size);
  const std::string ok = "HTTP/1.1 200 OK\r\n";
  const std::array responses = {text, ok + text, ok + "Set-Cookie: " + text + "\r\n\r\n",
                                ok + "Transfer-Encoding: chunked\r\n\r\n" + text};
  for (const std::string& response : responses) {
    for (const std::size_t step : {1, 7, 4096}) unclone::api::proxy::read_response(response, step);
  }
  for (const char* const start : {"", "Host: 1-", "Cookie: unclone-port="}) {
    unclone::api::proxy::read_port_request(
        fmt::format("GET /.unclone/login?pass=1 HTTP/1.1\r\n{}{}\r\n\r\n", start, text));
  }
  return 0;
}
