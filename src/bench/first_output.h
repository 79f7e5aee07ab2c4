// The moment that a user waits for: the first output of the first command.
#pragma once

#include "api/client/client.h"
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

/// The same command through the API, and to its end.
inline Result<void> run_quick_command(const api::Client& client, const SandboxId& id,
                                      std::vector<std::string> headers = {}) {
  bool succeeded = false;
  TRY(client.follow({"POST",
                     {"sandboxes", id.text, "exec"},
                     {},
                     {{"command", quick_command()}},
                     std::move(headers)},
                    [&](const api::Json& line) {
                      if (line.contains("exit")) succeeded = line.at("exit").at("status") == 0;
                      return Result<void>();
                    }));
  if (succeeded) return {};
  return fail(Fault::guest, "{} failed", quick_command().front());
}

}  // namespace unclone::bench
