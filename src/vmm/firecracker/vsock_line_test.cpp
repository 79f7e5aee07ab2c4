#include "vmm/firecracker/vsock_line.h"

#include <sys/socket.h>

#include "base/io/unix_socket.h"
#include "base/io/wait.h"
#include "support/testing.h"

namespace unclone::vmm::firecracker {
namespace {

/// The test plays Firecracker's device, and the agent behind it.
class VsockDevice : public testing::Test {
 protected:
  void dial(std::optional<Milliseconds> refusals = {}, std::optional<Milliseconds> silence = {}) {
    vsock_ = VsockLine::to({[this] { return connect(); }, {3, 1024}, refusals, silence});
    vsock_.line->listen([this](const Result<std::string_view>& bytes) {
      must(heard_.write_end.write_all(bytes ? std::string(*bytes) : complaint(bytes)));
      return true;
    });
  }

  Result<Fd> connect() {
    if (shortages_-- > 0) return system_failure(EMFILE, "connect");
    return connect_unix(folder_ / "vsock");
  }

  static void expect_from(const Fd& source, std::string_view wanted) {
    std::string got;
    for (char byte = 0; got.size() < wanted.size(); got += byte) {
      must(wait_readable(source, 30s, wanted));
      if (::read(source.get(), &byte, 1) != 1) break;
    }
    EXPECT_EQ(got, wanted);
  }

  Fd take_call() const {
    must(wait_readable(listener_, 30s, "a call"));
    Fd call(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    expect_from(call, "CONNECT 1024\n");
    return call;
  }

  Fd answer_call() const {
    Fd call = take_call();
    must(call.write_all("OK 1073741824\n3:1024\n"));
    return call;
  }

  WorkFolder folder_ = test_folder();
  Fd listener_ = must(listen_unix(folder_ / "vsock"));
  Pipe heard_ = must(Pipe::create());
  int shortages_ = 0;
  VsockLine vsock_;
};

TEST_F(VsockDevice, WhatIsSentWaitsUntilABootingGuestListens) {
  dial();
  vsock_.line->send("early");
  for (int refusal = 0; refusal < 3; ++refusal) take_call();
  const Fd call = take_call();
  must(call.write_all("OK 5\n3:1024\nfirst"));
  expect_from(call, "early");
  expect_from(heard_.read_end, "first");
}

TEST_F(VsockDevice, AfterACaptureTheStreamGoesOnOverANewConnection) {
  dial();
  Fd before = answer_call();
  vsock_.line->send("a");
  expect_from(before, "a");
  must(before.write_all("1"));
  vsock_.redial();
  vsock_.line->send("b");
  before = Fd();
  const Fd after = answer_call();
  expect_from(after, "b");
  must(after.write_all("2"));
  ::shutdown(after.get(), SHUT_WR);
  expect_from(heard_.read_end, "12the guest has stopped");
}

TEST_F(VsockDevice, AnotherAddressIsAnErrorWithBothValues) {
  dial();
  const Fd call = take_call();
  must(call.write_all("OK 5\n9:1024\n"));
  expect_from(heard_.read_end,
              "the snapshot has its agent at vsock 3:1024, but the guest answers as 9:1024");
}

TEST_F(VsockDevice, ARestoredGuestThatDoesNotListenIsAnErrorAndNotAHang) {
  dial(-1ms);
  take_call();
  expect_from(heard_.read_end, "no agent listens at vsock 3:1024, the address in the snapshot");
}

TEST_F(VsockDevice, AConnectionThatTheResetSwallowedIsMadeAgain) {
  dial({}, 100ms);
  const Fd swallowed = take_call();
  EXPECT_TRUE(take_call());
}

TEST_F(VsockDevice, AShortageOfDescriptorsDoesNotEndTheLine) {
  shortages_ = 3;
  dial();
  vsock_.line->send("a");
  expect_from(answer_call(), "a");
}

TEST_F(VsockDevice, AVmmThatIsGoneEndsTheLine) {
  listener_ = Fd();
  dial();
  expect_from(heard_.read_end, "the guest has stopped");
}

TEST(VsockGreeting, ItIsWaitedForInPiecesAndBounded) {
  const std::string_view whole = "OK 1073741824\n3:1024\n";
  for (std::size_t length = 0; length < whole.size(); ++length) {
    EXPECT_EQ(must(check_greeting(whole.substr(0, length), {3, 1024})), std::nullopt);
  }
  EXPECT_EQ(must(check_greeting(whole, {3, 1024})), whole.size());
  EXPECT_FALSE(check_greeting("NO\n3:1024\n", {3, 1024}));
  EXPECT_THAT(complaint(check_greeting("OK 1\n" + std::string(99, '\033'), {3, 1024})),
              HasSubstr("????"));
}

}  // namespace
}  // namespace unclone::vmm::firecracker
