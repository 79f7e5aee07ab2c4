#include "api/e2b/envd/envelope.h"

namespace unclone::api::envd {
namespace {

constexpr std::size_t kEnvelopeHead = 5;

}  // namespace

std::string envelope(std::string_view message, Flags flags) {
  std::string bytes(1, static_cast<char>(flags));
  for (const unsigned shift : {24U, 16U, 8U, 0U})
    bytes += static_cast<char>(message.size() >> shift);
  bytes += message;
  return bytes;
}

Result<std::string_view> open_envelope(std::string_view body) {
  if (body.size() < kEnvelopeHead) return fail(Fault::invalid, "the body holds no envelope");
  if (body[0] != static_cast<char>(Flags::message))
    return fail(Fault::invalid, "the envelope has flags; send one message, uncompressed");
  std::size_t length = 0;
  for (const char byte : body.substr(1, 4))
    length = (length << 8U) | static_cast<std::uint8_t>(byte);
  body.remove_prefix(kEnvelopeHead);
  if (length == body.size()) return body;
  return fail(Fault::invalid, "the envelope announces {} bytes, and {} follow", length,
              body.size());
}

}  // namespace unclone::api::envd
