// The unclone program.
#include <fcntl.h>
#include <sys/resource.h>

#include <csignal>

#include "base/heap.h"
#include "base/io/fd.h"
#include "base/io/wait.h"
#include "base/process/time_slice.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "diff/confined.h"
#include "fleet/watchdog.h"
#include "http/errors.h"
#include "net/relay.h"
#include "snapshots/streaming.h"

namespace unclone::cli {
namespace {

void declare_all(const Subcommand& unclone) {
  for (const auto declare :
       {declare_audit,  declare_processes, declare_sandboxes, declare_diff,     declare_copy,
        declare_ports,  declare_ssh,       declare_mcp,       declare_secret,   declare_credential,
        declare_scan,   declare_store,     declare_template,  declare_snapshot, declare_volume,
        declare_daemon, declare_node,      declare_env,       declare_doctor,   declare_bench}) {
    declare(unclone);
  }
}

/// This process and its VMs hold guests' memory. A dump that is piped to a program ignores the
/// limit, so no mapping is dumped either. Children inherit both.
void forbid_core_dumps() {
  const rlimit none{};
  ::setrlimit(RLIMIT_CORE, &none);
  best_effort(Fd::open("/proc/self/coredump_filter", O_WRONLY).and_then([](const Fd& filter) {
    return filter.write_all("0");
  }));
}

int exit_status(const Error& error) {
  if (stop_signal() != 0) {
    complain("interrupted");
    return 128 + stop_signal();
  }
  if (error.fault == Fault::interrupted) return 128 + SIGPIPE;
  complain(error.message);
  const unsigned status = http::form_of(error.fault).status;
  const bool wrong_call = status < 500 && status != 429 && error.fault != Fault::failed;
  return wrong_call ? kWrongCall : kFailure;
}

}  // namespace
}  // namespace unclone::cli

int main(int argc, char** argv) {
  namespace cli = unclone::cli;
  try {
    cli::forbid_core_dumps();
    unclone::limit_spare_heap();
    // Not a command for people, and not to be stopped by a signal while guests depend on it.
    if (argc == 2 && std::string_view(argv[1]) == unclone::snapshots::kServeImageCommand) {
      const unclone::Result<void> started = unclone::snapshots::serve_image();
      return started ? cli::kSuccess : cli::exit_status(started.error());
    }
    if (argc == 2 && std::string_view(argv[1]) == unclone::net::kRelayCommand) {
      const unclone::Result<void> relayed = unclone::net::relay_packets();
      return relayed ? cli::kSuccess : cli::exit_status(relayed.error());
    }
    if (argc == 2 && std::string_view(argv[1]) == unclone::diff::kCompareCommand) {
      const unclone::Result<void> served = unclone::diff::serve_comparison();
      return served ? cli::kSuccess : cli::exit_status(served.error());
    }
    if (argc == 3 && std::string_view(argv[1]) == unclone::fleet::kWatchdogCommand) {
      const unclone::Result<void> started = unclone::fleet::run_watchdog(argv[2]);
      return started ? cli::kSuccess : cli::exit_status(started.error());
    }
    unclone::ask_for_time_slice(unclone::kShortSlice);
    unclone::catch_stop_signals();
    const unclone::Result<int> status = cli::run_command_line(argc, argv, cli::declare_all);
    return status ? *status : cli::exit_status(status.error());
  } catch (const std::exception& surprise) {
    cli::complain(surprise.what());
    return cli::kFailure;
  }
}
