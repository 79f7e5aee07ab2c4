// A running VM with its folder and the channel to its agent. Dropping it leaves nothing behind.
#pragma once

#include <memory>

#include "base/text.h"
#include "sandbox/channel.h"
#include "sandbox/snapshot.h"

namespace unclone::sandbox {

/// How long an agent gets for a call that involves no waiting of its own.
inline constexpr Milliseconds kCallTimeout = 60s;

/// For the calls that Unclone makes on its own account: if the agent objects to one, the fault is
/// the guest's and not the caller's.
template <class T>
Result<T> blame_guest(std::string_view subject, Result<T> result) {
  if (!result && result.error().fault != Fault::timeout &&
      result.error().fault != Fault::interrupted) {
    result.error().fault = Fault::guest;
  }
  return about(subject, std::move(result));
}

struct Guest {
  /// Dials the agent.
  static Result<Guest> connect(WorkFolder folder, std::unique_ptr<vmm::Vm> vm,
                               catalog::Blueprint blueprint) {
    auto channel = std::make_unique<Channel>(TRY(vm->dial()));
    return Guest{std::move(folder), std::move(vm), std::move(channel), std::move(blueprint)};
  }

  template <class Request>
  Result<typename Request::Reply> call(const Request& request,
                                       Deadline deadline = kCallTimeout) const {
    return channel->call(request, deadline);
  }

  /// Adds the console's last lines to an error that they may explain.
  template <class T>
  Result<T> explain(Result<T> result) const {
    if (result ||
        (result.error().fault != Fault::guest && result.error().fault != Fault::timeout)) {
      return result;
    }
    const std::string lines = console_excerpt(vm->console());
    if (!lines.empty()) result.error().message += "\nthe guest's console ended with:" + lines;
    return result;
  }

  /// The console's last lines, or those up to a panic: its cause matters more than its stack.
  static std::string console_excerpt(std::string_view console) {
    const std::size_t panic = console.rfind("Kernel panic");
    return quote_tail(console.substr(0, console.find('\n', panic)), 10);
  }

  WorkFolder folder;
  std::unique_ptr<vmm::Vm> vm;
  std::unique_ptr<Channel> channel;
  catalog::Blueprint blueprint;
  /// What its memory is mapped from. Null for a guest that was booted.
  std::shared_ptr<const MemoryImage> memory;
  std::uint64_t generation = 0;
};

}  // namespace unclone::sandbox
