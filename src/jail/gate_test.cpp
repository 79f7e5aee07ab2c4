#include "jail/gate.h"

#include <sys/ioctl.h>

#include <future>

#include "base/io/wait.h"
#include "support/testing.h"

namespace unclone::jail {
namespace {

TEST(Gate, ACallWaitsUntilItIsLetPassAndFailsOnceTheGateIsGone) {
  std::optional<Gate> gate = must(Gate::at_ioctl(FIONREAD));
  const Pipe pipe = must(Pipe::create());
  int waiting = 0;
  std::promise<bool> installed;
  std::promise<void> passed;
  // A thread stands in for the child: a filter binds only the one that installs it.
  auto second_call = std::async(std::launch::async, [&] {
    installed.set_value(gate->install());
    ::ioctl(pipe.read_end.get(), FIONREAD, &waiting);
    passed.set_value();
    int unused = 0;
    return ::ioctl(pipe.read_end.get(), FIONREAD, &unused) == 0 ? 0 : errno;
  });
  ASSERT_TRUE(installed.get_future().get());
  must(gate->take_charge());
  must(wait_readable(gate->arrivals(), 30s, "the call"));
  const Gate::Call call = must(gate->next());
  EXPECT_EQ(call.argument, reinterpret_cast<std::uintptr_t>(&waiting));
  must(pipe.write_end.write_all("while held"));
  must(gate->let_pass(call));
  passed.get_future().wait();
  EXPECT_EQ(waiting, 10);
  gate.reset();
  EXPECT_EQ(second_call.get(), ENOSYS);
}

}  // namespace
}  // namespace unclone::jail
