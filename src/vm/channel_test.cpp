#include "vm/channel.h"

#include <sys/socket.h>

#include <future>

#include "base/io/wait.h"
#include "support/testing.h"
#include "wire/files.h"

namespace unclone::vm {
namespace {

/// The test plays an agent that root in the guest has replaced.
class HostileAgent : public testing::Test {
 protected:
  void SetUp() override {
    std::array<int, 2> ends{};
    ASSERT_EQ(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
    guest_ = Fd(ends[0]);
    channel_ = std::make_unique<Channel>(vmm::line_on(Fd(ends[1])));
    const wire::Frame hello = hear();
    // What an earlier conversation left in the stream must not count.
    say(wire::to_bytes({wire::Kind::reply, 2, "stale"}) +
        must(wire::decode<wire::Hello>(hello.payload)).nonce);
    say(wire::to_bytes({wire::Kind::reply, hello.call, wire::encode(wire::Welcome{1})}));
  }

  wire::Frame hear() {
    for (;;) {
      if (std::optional<wire::Frame> frame = must(reader_.next())) return *frame;
      must(wait_readable(guest_, 30s, "the host"));
      char byte = 0;
      if (::read(guest_.get(), &byte, 1) == 1) reader_.feed({&byte, 1});
    }
  }

  void say(std::string_view bytes) const { must(guest_.write_all(bytes)); }

  /// The outcome of a call that the agent answers with `bytes`.
  Result<wire::FileData> outcome(std::string_view bytes) {
    auto result =
        std::async(std::launch::async, [this] { return channel_->call(wire::ReadFile{}, 30s); });
    EXPECT_EQ(hear().call, 2);
    say(bytes);
    return result.get();
  }

  Fd guest_;
  wire::FrameReader reader_;
  std::unique_ptr<Channel> channel_;
};

TEST_F(HostileAgent, AnHonestAnswerArrives) {
  EXPECT_EQ(
      must(outcome(wire::to_bytes({wire::Kind::reply, 2, wire::encode(wire::FileData{"x"})}))).data,
      "x");
}

TEST_F(HostileAgent, GarbageEndsTheConversation) {
  EXPECT_THAT(complaint(outcome("garbage")), HasSubstr("broke the protocol"));
  EXPECT_THAT(complaint(channel_->call(wire::ReadFile{}, 30s)), HasSubstr("broke the protocol"));
}

TEST_F(HostileAgent, CannotSpeakUnasked) {
  EXPECT_THAT(complaint(outcome(wire::to_bytes({wire::Kind::reply, 99, ""}))),
              HasSubstr("no call"));
}

TEST_F(HostileAgent, ItsErrorsAreShortAndCannotPassForTheHosts) {
  const Error forged{Fault::interrupted, std::string(100'000, '\033')};
  const auto result = outcome(wire::to_bytes({wire::Kind::failure, 2, wire::encode(forged)}));
  ASSERT_FALSE(result);
  EXPECT_EQ(result.error().fault, Fault::guest);
  EXPECT_EQ(result.error().message, std::string(1024, '?'));
}

TEST_F(HostileAgent, CannotMakeAFewBytesIntoAHugeList) {
  auto listed =
      std::async(std::launch::async, [this] { return channel_->call(wire::Renewal{}, 30s); });
  say(wire::to_bytes({wire::Kind::reply, hear().call,
                      wire::encode(wire::Renewed{std::vector<std::string>(50'000)})}));
  EXPECT_THAT(complaint(listed.get()), HasSubstr("malformed reply"));
}

TEST_F(HostileAgent, DataThatItDoesNotTakeIsRefusedAndTheChannelLives) {
  const wire::WriteFile large{.data = std::string(500'000, 'x')};
  for (int call = 0; call < 200; ++call) channel_->post(large, best_effort<wire::Written>);
  EXPECT_THAT(complaint(channel_->call(large, 30s)), HasSubstr("already on their way"));
  EXPECT_FALSE(channel_->ended());
}

TEST_F(HostileAgent, SilenceEndsAtTheDeadline) {
  EXPECT_THAT(complaint(channel_->call(wire::ReadFile{}, 10ms)), HasSubstr("timed out"));
}

TEST_F(HostileAgent, HearsNothingBetweenQuiesceAndReleaseButTheRenewal) {
  channel_->post(wire::Quiesce{}, best_effort<wire::Quiesced>);
  channel_->post(wire::ReadFile{}, best_effort<wire::FileData>);
  channel_->post(wire::Renewal{}, best_effort<wire::Renewed>);
  EXPECT_EQ(hear().kind, wire::Kind::quiesce);
  EXPECT_EQ(hear().kind, wire::Kind::renew);
  channel_->release();
  EXPECT_EQ(hear().kind, wire::Kind::read_file);
}

}  // namespace
}  // namespace unclone::vm
