// The unclone program.
#include <csignal>

#include "api/errors.h"
#include "base/wait.h"
#include "cli/commands.h"
#include "cli/terminal.h"

namespace unclone::cli {
namespace {

void declare_all(const Subcommand& unclone) {
  for (const auto declare :
       {declare_audit, declare_processes, declare_sandboxes, declare_copy, declare_template,
        declare_snapshot, declare_daemon, declare_doctor, declare_bench}) {
    declare(unclone);
  }
}

int exit_status(const Error& error) {
  if (stop_signal() != 0) {
    complain("interrupted");
    return 128 + stop_signal();
  }
  if (error.fault == Fault::interrupted) return 128 + SIGPIPE;
  complain(error.message);
  const unsigned status = api::form_of(error.fault).status;
  const bool wrong_call = status < 500 && status != 429 && error.fault != Fault::failed;
  return wrong_call ? kWrongCall : kFailure;
}

}  // namespace
}  // namespace unclone::cli

int main(int argc, char** argv) {
  namespace cli = unclone::cli;
  try {
    unclone::catch_stop_signals();
    const unclone::Result<int> status = cli::run_command_line(argc, argv, cli::declare_all);
    return status ? *status : cli::exit_status(status.error());
  } catch (const std::exception& surprise) {
    cli::complain(surprise.what());
    return cli::kFailure;
  }
}
