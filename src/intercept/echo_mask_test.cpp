#include "intercept/echo_mask.h"

#include "base/text/base64.h"
#include "intercept/websocket.h"
#include "support/testing.h"

namespace unclone::intercept {
namespace {

constexpr std::string_view kEchoed = "sk-live/+0123456789abcdef";

EchoMask mask_for(std::string_view value) {
  EchoMask mask;
  mask.add(value);
  return mask;
}

std::string streamed(const EchoMask& mask, std::string_view text,
                     const std::vector<std::uint8_t>& cuts) {
  MaskedStream stream(mask);
  std::string out;
  for (const std::uint8_t cut : cuts) {
    const std::string_view piece = text.substr(0, cut % 16);
    text.remove_prefix(piece.size());
    stream.feed(piece, false, out);
  }
  stream.feed(text, true, out);
  return out;
}

TEST(EchoMask, NoBitOfTheKeyIsLeftHoweverTheAnswerIsCut) {
  // Two keys that differ in each byte must leave the same text.
  const std::string other = "TL.MJWF,&9876543210FEDCBA";
  check_property(
      [&](const std::string& lead, const std::string& rest, const std::vector<std::uint8_t>& cuts) {
        const auto answer = [&](std::string_view key) {
          const std::string text = fmt::format("{}{}{}", lead, key, rest);
          return streamed(mask_for(key), text + ' ' + to_base64(text + "..."), cuts);
        };
        RC_ASSERT(answer(kEchoed) == answer(other));
        RC_ASSERT(streamed(mask_for(kEchoed), lead + rest, cuts) == lead + rest);
      });
}

TEST(EchoMask, WhatIsHeldBackTellsNothingOfTheKeyAndNoEventWaits) {
  const EchoMask mask = mask_for(kEchoed);
  EXPECT_EQ(mask.start_of_tail("a sk-live/+01"), mask.start_of_tail("a sk-live/+0x"));
  EXPECT_EQ(mask.start_of_tail("data: sk-\n\n"), 11);
  EXPECT_EQ(EchoMask().start_of_tail("word"), 4);
}

TEST(EchoMask, AKeyIsFoundAcrossTheFramesOfAWebSocket) {
  using namespace std::string_literals;
  const EchoMask mask = mask_for(kEchoed);
  MaskedFrames frames(mask);
  std::string input =
      "\x01\x05"s + "a sk-" + "\x89\x00"s + "\x80\x16" + std::string(kEchoed.substr(3));
  std::string out;
  must(frames.feed(input, out));
  EXPECT_EQ(out, "\x01\x02"s + "a " + "\x89\x00"s + "\x80\x19" + std::string(kEchoed.size(), '*'));
  input = "\xc1\x00"s;
  EXPECT_THAT(complaint(frames.feed(input, out)), HasSubstr("cannot be searched"));
}

}  // namespace
}  // namespace unclone::intercept
