// unclone run
#include <unistd.h>

#include "cli/commands.h"
#include "cli/local_host.h"
#include "sandbox/command.h"
#include "sandbox/restore.h"
#include "sandbox/templates.h"

namespace unclone::cli {
namespace {

struct RunArguments {
  std::string template_name;
  wire::StartProcess command;
};

Result<int> run_once(const RunArguments& arguments) {
  const std::unique_ptr<sandbox::Host> host = TRY(open_local_host());
  const sandbox::Snapshot snapshot =
      TRY(sandbox::load_template(*host, catalog::kOwner, arguments.template_name));
  const sandbox::Guest guest = TRY(sandbox::restore(*host, snapshot)).guest;
  const auto pass_on = [](const wire::Output& output) -> Result<void> {
    TRY(print(output.out));
    return write_to(STDERR_FILENO, output.err);
  };
  return TRY(guest.explain(
                 sandbox::run_command(guest, arguments.command, Deadline::never(), pass_on)))
      .status;
}

}  // namespace

void declare_run(const Subcommand& unclone) {
  const Subcommand command = unclone.add("run", "Run one command in a new sandbox, and remove it",
                                         "run base -- python3 -c 'print(6 * 7)'");
  RunArguments& arguments = command.runs(run_once);
  command.text("template", arguments.template_name, "The template to start from");
  command.command_line(arguments.command.arguments);
  command.text("-u,--user", arguments.command.user, "Run as this user instead of root");
}

}  // namespace unclone::cli
