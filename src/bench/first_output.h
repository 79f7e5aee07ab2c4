// The moment that a user waits for: the first output of the first command.
#pragma once

#include "vm/command.h"

namespace unclone::bench {

inline std::vector<std::string> quick_command() {
  return {"/bin/echo", "ready"};
}

inline Result<Clock::time_point> first_output(const vm::Guest& guest) {
  std::optional<Clock::time_point> when;
  TRY(vm::run_command(guest, {.arguments = quick_command()}, vm::kCallTimeout,
                      [&](const wire::Output& output) {
                        if (!when && !output.out.empty()) when = Clock::now();
                        return Result<void>();
                      }));
  if (!when) return fail(Fault::guest, "the first command printed nothing");
  return *when;
}

}  // namespace unclone::bench
