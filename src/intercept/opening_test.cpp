#include "intercept/opening.h"

#include "support/testing.h"

namespace unclone::intercept {
namespace {

using Protocol = Opening::Protocol;

std::optional<Protocol> protocol_of(std::string_view bytes) {
  const std::optional<Opening> opening = Opening::read(bytes);
  return opening ? std::optional(opening->protocol) : std::nullopt;
}

TEST(Opening, OnlyWhatMayBecomeARequestOrAHelloIsHeldBack) {
  for (const char* start : {"", "\r\n", "GE", "GET /path HT", "PUT http://a", "\x16\x03"})
    EXPECT_EQ(protocol_of(start), std::nullopt) << start;
  for (const char* other : {"PING", "GET key", "ping", "EHLO a\r\n", "\x16\x01\x01\x01\x01"})
    EXPECT_EQ(protocol_of(other), Protocol::other) << other;
}

TEST(Opening, WhatAServerMightUnderstandDoesNotPassForAnotherProtocol) {
  for (const std::string& request :
       {std::string("\r\nGET / HTTP/1.1\r\n"), std::string("any / HTTP/1.0\n"),
        "GET /" + std::string(Opening::kLargest, 'a')}) {
    EXPECT_EQ(protocol_of(request), Protocol::http1);
  }
  using namespace std::string_view_literals;
  EXPECT_EQ(protocol_of("\x16\x03\x01\x00\x05\x01\x00\x00\x01\x03"sv), Protocol::tls);
}

}  // namespace
}  // namespace unclone::intercept
