#include "cli/mcp/forwards.h"

#include <unistd.h>

#include <array>
#include <future>
#include <semaphore>

#include "base/io/wait.h"
#include "base/process/child.h"

namespace unclone::cli::mcp {
namespace {

/// It prints "ADDRESS -> PORT" in one write.
Result<std::string> announced_address(const Fd& output) {
  TRY(wait_readable(output, 1min, "the port to be forwarded"));
  std::array<char, 64> line{};
  if (::read(output.get(), line.data(), line.size() - 1) <= 0)
    return fail(Fault::internal, "the port was not forwarded; the server's log says why");
  const std::string_view text = line.data();
  return std::string(text.substr(0, text.find(' ')));
}

void keep_forward(const std::stop_token& stop, const Command& command, Fd output,
                  std::promise<Result<void>> spawned) {
  const Result<Child> child = Child::spawn(command);
  output = Fd();
  spawned.set_value(child ? Result<void>() : Failure(child.error()));
  std::binary_semaphore stopped(0);
  const std::stop_callback wake(stop, [&] { stopped.release(); });
  stopped.acquire();
}

}  // namespace

Result<std::string> Forwards::open(const Client& client, const std::string& sandbox,
                                   std::size_t port) {
  constexpr std::size_t kMostForwards = 64;
  const std::scoped_lock lock(mutex_);
  if (const auto found = forwards_.find({sandbox, port}); found != forwards_.end())
    return found->second.address;
  std::erase_if(forwards_, [&](const auto& entry) {
    const Result<Json> there = client.call({"GET", {"sandboxes", entry.first.first}});
    return !there && there.error().fault == Fault::not_found;
  });
  if (forwards_.size() == kMostForwards)
    return fail(Fault::busy, "{} ports are exposed, which is the limit", kMostForwards);

  Pipe output = TRY(Pipe::create());
  Command command{
      .arguments = {"/proc/self/exe", "port-forward", sandbox, fmt::format("0:{}", port)},
      .descriptors = {{1, output.write_end.get()}, {2, STDERR_FILENO}}};
  std::promise<Result<void>> spawned;
  std::future<Result<void>> outcome = spawned.get_future();
  std::jthread keeper(keep_forward, std::move(command), std::move(output.write_end),
                      std::move(spawned));
  TRY(outcome.get());
  std::string address = TRY(announced_address(output.read_end));
  forwards_[{sandbox, port}] = {address, std::move(keeper)};
  return address;
}

void Forwards::close(const std::string& sandbox) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(forwards_, [&](const auto& entry) { return entry.first.first == sandbox; });
}

}  // namespace unclone::cli::mcp
