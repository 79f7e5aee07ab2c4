#include "intercept/opening.h"

#include <algorithm>
#include <array>
#include <functional>
#include <memory>

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "base/bytes.h"
#include "base/text/text.h"

namespace unclone::intercept {
namespace {

using Protocol = Opening::Protocol;

/// The items of an extension's list, each after a length of `width` bytes and `skip` before that.
std::vector<std::string> items_of(SSL* tls, unsigned extension, std::size_t skip,
                                  std::size_t width) {
  const unsigned char* start = nullptr;
  std::size_t size = 0;
  std::vector<std::string> items;
  if (SSL_client_hello_get0_ext(tls, extension, &start, &size) != 1 || size < 2) return items;
  std::string_view rest(reinterpret_cast<const char*>(start) + 2, size - 2);
  while (rest.size() >= skip + width) {
    std::size_t length = 0;
    for (const unsigned char byte : rest.substr(skip, width)) length = (length << 8) | byte;
    rest.remove_prefix(skip + width);
    rest.remove_prefix(items.emplace_back(rest.substr(0, length)).size());
  }
  return items;
}

int note_hello(SSL* tls, int* /*alert*/, void* /*unused*/) {
  auto& found = *static_cast<std::optional<Opening>*>(SSL_get_ex_data(tls, 0));
  // Of several, a server might go by another than the one that was checked. Joined, they are no
  // name.
  found = {Protocol::tls, join(items_of(tls, TLSEXT_TYPE_server_name, 1, 2), " "),
           items_of(tls, TLSEXT_TYPE_application_layer_protocol_negotiation, 0, 1)};
  return SSL_CLIENT_HELLO_RETRY;
}

Opening unreadable_hello() {
  return {Protocol::tls, "(unreadable)"};
}

/// OpenSSL joins the records, and stops once it has the whole message.
std::optional<Opening> read_hello(std::string_view bytes) {
  static SSL_CTX* const kContext = [] {
    SSL_CTX* const context = SSL_CTX_new(TLS_server_method());
    SSL_CTX_set_client_hello_cb(context, note_hello, nullptr);
    return context;
  }();
  const std::unique_ptr<SSL, void (*)(SSL*)> tls(SSL_new(kContext), SSL_free);
  if (!tls) return Opening();
  std::optional<Opening> found;
  SSL_set_ex_data(tls.get(), 0, &found);
  BIO* const input = BIO_new_mem_buf(bytes.data(), static_cast<int>(bytes.size()));
  BIO_ctrl(input, BIO_C_SET_BUF_MEM_EOF_RETURN, -1, nullptr);
  SSL_set_bio(tls.get(), input, BIO_new(BIO_s_null()));
  const int outcome = SSL_get_error(tls.get(), SSL_accept(tls.get()));
  ERR_clear_error();
  if (found || outcome == SSL_ERROR_WANT_READ) return found;
  // A server may be less strict, and find a name in it.
  return bytes.starts_with("\x16\x03") ? unreadable_hello() : Opening();
}

/// Another protocol's client may wait for an answer to a word, and must not be held up.
bool may_become_a_request(std::string_view start) {
  constexpr auto kStarts =
      std::to_array<std::string_view>({"CONNECT ", "DELETE ", "GET ", "HEAD ", "OPTIONS ", "PATCH ",
                                       "POST ", "PRI ", "PUT ", "TRACE "});
  const auto begins_like = [](std::string_view text, std::string_view word) {
    return text.starts_with(word) || word.starts_with(text);
  };
  const auto* const method = std::ranges::find_if(kStarts, std::bind_front(begins_like, start));
  if (method == kStarts.end()) return false;
  const std::string target = to_lower(start.substr(std::min(method->size(), start.size()), 4));
  return method == kStarts.begin() || begins_like(target, "/") || begins_like(target, "*") ||
         begins_like(target, "http");
}

std::optional<Opening> read_line(std::string_view bytes) {
  // Servers pass over empty lines before a request.
  bytes.remove_prefix(std::min(bytes.find_first_not_of("\r\n"), bytes.size()));
  const std::size_t end = bytes.find('\n');
  const std::string_view line = bytes.substr(0, end);
  if (end == std::string_view::npos)
    return may_become_a_request(line) ? std::nullopt : std::optional(Opening());
  if (line == "PRI * HTTP/2.0\r") return Opening{Protocol::http2};
  if (line.find(" HTTP/") != std::string_view::npos) return Opening{Protocol::http1};
  return Opening{line.starts_with("SSH-2.0-") ? Protocol::ssh : Protocol::other};
}

}  // namespace

std::optional<Opening> Opening::read(std::string_view bytes) {
  const bool is_tls = bytes.starts_with(char{SSL3_RT_HANDSHAKE});
  std::optional<Opening> found = is_tls ? read_hello(bytes) : read_line(bytes);
  if (found || bytes.size() < kLargest) return found;
  return is_tls ? unreadable_hello() : Opening{Protocol::http1};
}

}  // namespace unclone::intercept
