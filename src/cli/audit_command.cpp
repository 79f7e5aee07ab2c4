// unclone audit
#include "audit/audit.h"
#include "cli/commands.h"
#include "cli/local_host.h"
#include "image/recipe.h"

namespace unclone::cli {
namespace {

struct AuditArguments {
  audit::Options options{.template_name = std::string(image::kBaseTemplate)};
  std::string modes = std::string(audit::kDefaultModes);
  bool json = false;
};

Result<int> run_audit(const AuditArguments& arguments) {
  audit::Options options = arguments.options;
  options.modes = TRY(audit::parse_modes(arguments.modes));
  const audit::Report report = TRY(audit::run(*TRY(open_local_host()), options));
  TRY(print(arguments.json ? audit::to_json(report) : audit::to_table(report)));
  TRY(report.check_complete());
  const std::vector<std::string> shared = report.probes_judged(audit::Verdict::shared);
  if (shared.empty()) return kSuccess;
  complain(fmt::format("shared in mode {}: {}", report.columns.back().mode, join(shared, ", ")));
  return kFinding;
}

}  // namespace

void declare_audit(const Subcommand& unclone) {
  const Subcommand command =
      unclone.add("audit", "Restore one snapshot many times, and show what the clones share",
                  "audit --clones 10 --mode bare,unclone");
  AuditArguments& arguments = command.runs(run_audit);
  command.number("--clones", arguments.options.clones, 2, 1000, "Restores in each mode");
  command.text("--template", arguments.options.template_name, "The template to audit");
  command.text("--mode", arguments.modes,
               "Modes, with commas; the last one decides the exit status");
  command.flag("--json", arguments.json, "Print JSON");
}

}  // namespace unclone::cli
