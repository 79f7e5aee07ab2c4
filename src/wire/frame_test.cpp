#include "wire/frame.h"

#include "support/testing.h"

namespace unclone::wire {
namespace {

std::vector<std::string> whole_payloads(FrameReader& reader) {
  std::vector<std::string> payloads;
  for (;;) {
    const Result<std::optional<Frame>> next = reader.next();
    if (!next) continue;
    const std::optional<Frame>& frame = *next;
    if (!frame) return payloads;
    payloads.push_back(frame->payload);
  }
}

TEST(Frames, ArriveWholeHoweverTheStreamIsCut) {
  check_property([](const std::vector<std::string>& payloads, std::uint8_t cut) {
    std::string stream;
    for (const std::string& payload : payloads) stream += to_bytes({Kind::reply, 1, payload});
    FrameReader reader;
    std::vector<std::string> received;
    for (std::size_t at = 0; at < stream.size(); at += cut + 1) {
      reader.feed(stream.substr(at, cut + 1));
      for (std::string& payload : whole_payloads(reader)) received.push_back(std::move(payload));
    }
    RC_ASSERT(received == payloads);
  });
}

TEST(Frames, ATornOneIsDroppedAndTheNextIsRead) {
  const std::string torn = to_bytes({Kind::write_file, 1, "half of a file"});
  for (std::size_t size = 0; size < torn.size(); ++size) {
    FrameReader reader;
    reader.feed(torn.substr(0, size) + std::string(kMaxPayload + kFrameOverhead, '\0'));
    reader.feed(to_bytes({Kind::hello, 2, "next"}));
    EXPECT_THAT(whole_payloads(reader), testing::ElementsAre("next")) << size;
  }
}

TEST(Frames, OneTooLongIsRefusedBeforeItArrives) {
  FrameReader reader;
  reader.feed(to_bytes({Kind::reply, 1, std::string(kMaxPayload + 1, 'x')}).substr(0, 20));
  EXPECT_THAT(complaint(reader.next()), HasSubstr("past the limit"));
}

}  // namespace
}  // namespace unclone::wire
