#include "vmm/firecracker/exchange.h"

#include <sys/socket.h>

#include <array>

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <nlohmann/json.hpp>

#include "base/io/wait.h"
#include "base/text/text.h"

namespace unclone::vmm::firecracker {
namespace {

namespace http = boost::beast::http;

constexpr std::size_t kLongestReply = std::size_t{16} << 10;
constexpr std::size_t kLongestReason = 1024;

Failure has_stopped() {
  return fail(Fault::guest, "Firecracker has stopped");
}

Result<http::response<http::string_body>> read_reply(const Fd& connection, Deadline deadline) {
  http::response_parser<http::string_body> parser;
  parser.eager(true);
  parser.body_limit(kLongestReply);
  std::string unparsed;
  for (std::size_t total = 0; !parser.is_done();) {
    TRY(wait_readable(connection, deadline, "Firecracker"));
    std::array<char, 4096> buffer{};
    const ssize_t got = ::recv(connection.get(), buffer.data(), buffer.size(), 0);
    if (got <= 0) return has_stopped();
    total += got;
    if (total > kLongestReply) return fail(Fault::guest, "Firecracker's reply is too long");
    unparsed.append(buffer.data(), got);
    boost::beast::error_code error;
    unparsed.erase(0, parser.put(boost::asio::buffer(unparsed), error));
    if (error && error != http::error::need_more) {
      return fail(Fault::guest, "Firecracker's reply is malformed: {}", error.message());
    }
  }
  return parser.release();
}

}  // namespace

Result<Exchange> Exchange::begin(Fd connection, const Request& request) {
  const std::string text =
      fmt::format("{} {} HTTP/1.1\r\nContent-Length: {}\r\n\r\n{}", request.method, request.path,
                  request.body.size(), request.body);
  if (::send(connection.get(), text.data(), text.size(), MSG_NOSIGNAL) != std::ssize(text)) {
    return has_stopped();
  }
  return Exchange(std::move(connection), request.method + " " + request.path);
}

Result<std::string> Exchange::finish(Deadline deadline) const {
  http::response<http::string_body> reply = TRY(read_reply(connection_, deadline));
  if (reply.result_int() / 100 == 2) return std::move(reply.body());
  const std::string reason = text_in(reply.body(), "fault_message").substr(0, kLongestReason);
  return fail(Fault::internal, "Firecracker refused '{}': {}", name_,
              reason.empty() ? fmt::format("status {}", reply.result_int()) : printable(reason));
}

std::string text_in(std::string_view body, const char* name) {
  const nlohmann::json object = nlohmann::json::parse(body, nullptr, false);
  const auto member = object.find(name);
  return member != object.end() && member->is_string() ? member->get<std::string>() : "";
}

}  // namespace unclone::vmm::firecracker
