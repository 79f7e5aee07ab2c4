// What a guest and a server say to each other, in any pieces.
#include <fuzzer/FuzzedDataProvider.h>

#include <cstdlib>

#include "intercept/opening.h"
#include "intercept/rewrite.h"
#include "intercept/websocket.h"

namespace unclone::intercept {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kKey = "the-fuzzers-key";

/// Coverage does not reach into the libraries, so the fuzzer needs help to get past them.
constexpr std::array kPhrases = {
    kKey,
    "GET /v1?k=unclone-placeholder-a HTTP/1.1\r\nHost: a\r\nUpgrade: websocket\r\n"sv,
    "Authorization: Basic OnVuY2xvbmUtcGxhY2Vob2xkZXItYQ==\r\n"sv,
    "HTTP/1.1 101 Go\r\n"sv,
    "HTTP/1.1 200 OK\r\n"sv,
    "Transfer-Encoding: chunked\r\n"sv,
    "Content-Encoding: gzip\r\n\r\n\x1f\x8b\x08\0\0\0\0\0\0\x03"sv,
    "Content-Type: application/grpc\r\n"sv,
    "\r\n"sv,
    "\x16\x03\x01\0\x3f\x01\0\0\x3b\x03\x03"
    "0123456789abcdef0123456789abcdef\0\0\x02\x13\x01\x01\0\0\x10"sv,
    // HTTP/2: the preface, settings, a request, an answer, data, its end, and a reset.
    "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0"sv,
    "\0\0\0\x04\0\0\0\0\0"sv,
    "\0\0\x06\x01\x04\0\0\0\x01\x83\x87\x84\x01\x01\x61"sv,
    "\0\0\x06\x01\x05\0\0\0\x03\x82\x87\x84\x01\x01\x62"sv,
    "\0\0\x01\x01\x04\0\0\0\x01\x88"sv,
    "\0\0\x0f\0\0\0\0\0\x01"sv,
    "\0\0\0\0\x01\0\0\0\x01"sv,
    "\0\0\x04\x03\0\0\0\0\x01\0\0\0\x08"sv,
    "\0\0\x08\x07\0\0\0\0\0\0\0\0\0\0\0\0\0"sv,
};

std::string next_piece(FuzzedDataProvider& input) {
  const auto phrase = input.ConsumeIntegralInRange<std::size_t>(0, kPhrases.size());
  return phrase < kPhrases.size() ? std::string(kPhrases.at(phrase))
                                  : input.ConsumeRandomLengthString();
}

void converse(FuzzedDataProvider& input) {
  const Credential credential{"a", {.paths = {"/v1"}}, Secret(kKey)};
  const std::array bound{&credential};
  EchoMask mask;
  mask.add(kKey);
  const auto admit = [&](RequestHead& head) -> std::optional<Refusal> {
    if (add_credentials(head, bound) && head.authorities != std::vector<std::string>{"b"})
      return std::nullopt;
    return Refusal{403, "no"};
  };
  const Supervisor supervisor{admit, [](const std::string&) {}, &mask};
  const auto conversation =
      input.ConsumeBool() ? make_http2(supervisor).value() : make_http1(supervisor);
  Wires wires;
  MaskedStream stream(mask);
  std::string said;
  std::string masked;
  for (bool goes_on = true; goes_on && input.remaining_bytes() > 0;) {
    const std::string piece = next_piece(input);
    (input.ConsumeBool() ? wires.from_guest : wires.from_server) += piece;
    said += piece;
    stream.feed(piece, false, masked);
    wires.server_ended = input.remaining_bytes() == 0;
    goes_on = !conversation->advance(wires).value_or(true);
  }
  stream.feed({}, true, masked);
  if (masked.size() != said.size() || masked.find(kKey) != std::string::npos) std::abort();
  std::ignore = Opening::read(said);
  best_effort(MaskedFrames(mask).feed(said, masked));
}

}  // namespace
}  // namespace unclone::intercept

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  FuzzedDataProvider input(data, size);
  unclone::intercept::converse(input);
  return 0;
}
