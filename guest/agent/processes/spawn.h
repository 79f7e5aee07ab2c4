// Starting a command in the workload.
#pragma once

#include <span>

#include "agent/processes/workload.h"
#include "wire/processes.h"

namespace unclone::agent {

inline constexpr const char* kDefaultPath =
    "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// A new process, and the agent's non-blocking ends of its streams.
struct Spawned {
  pid_t pid = 0;
  std::string user;
  Fd in;
  Fd out;
  Fd err;
};

/// The request, with the absolute path of a folder that exists. It may wait for that folder's
/// server.
Result<wire::StartProcess> with_directory(wire::StartProcess request);

/// The request comes from `with_directory`. Does not wait for the exec. As in a shell, a program
/// that cannot be run says so on its standard error, and exits with 127 if it is missing and 126
/// otherwise.
Result<Spawned> spawn(Workload& workload, const wire::StartProcess& request,
                      std::span<const std::string> sandbox_environment);

Result<void> resize_terminal(const Fd& terminal, wire::Terminal size);

}  // namespace unclone::agent
