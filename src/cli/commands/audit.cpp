// unclone audit
#include "audit/audit.h"

#include <fcntl.h>

#include "audit/html.h"
#include "base/io/fd.h"
#include "base/io/file.h"
#include "base/process/child.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "cli/commands.h"
#include "cli/local_host.h"
#include "image/runtimes_template.h"

namespace unclone::cli {
namespace {

struct AuditArguments {
  audit::Options options;
  // Lists, as only those tell an option that is absent from one that is empty or the default.
  std::vector<std::string> template_name;
  std::vector<std::string> modes;
  std::vector<std::string> driver;
  std::vector<std::string> driver_timeout;
  std::vector<std::string> probes;
  std::string html;
  bool all = false;
  bool json = false;
};

Result<std::string> given_once(std::string_view option, const std::vector<std::string>& values,
                               std::string_view otherwise) {
  if (values.size() > 1) return fail(Fault::invalid, "{} can be given only once", option);
  return values.empty() ? std::string(otherwise) : values[0];
}

/// Null for the audit of this host.
Result<std::unique_ptr<audit::Driver>> choose_driver(const AuditArguments& arguments) {
  if (arguments.driver.empty()) {
    if (arguments.driver_timeout.empty()) return nullptr;
    return fail(Fault::invalid, "--driver-timeout needs --driver");
  }
  if (!arguments.modes.empty()) {
    return fail(Fault::invalid,
                "--mode cannot go with --driver, which decides how clones are made");
  }
  if (arguments.all) return fail(Fault::invalid, "--all cannot go with --driver");
  const std::string name = TRY(given_once("--driver", arguments.driver, ""));
  const std::optional<Path> program = find_program(name);
  if (!program) {
    return fail(Fault::invalid, "--driver: '{}' is not an executable file", printable(name));
  }
  const std::string duration = TRY(given_once("--driver-timeout", arguments.driver_timeout, "5m"));
  const Milliseconds timeout = TRY(about("--driver-timeout", parse_duration(duration)));
  if (timeout <= 0ms || timeout > 24h) {
    return fail(Fault::invalid, "--driver-timeout must be above 0 and at most 24h");
  }
  return std::make_unique<audit::Driver>(*program, timeout, show_progress);
}

Result<int> run_audit(const AuditArguments& arguments) {
  const std::unique_ptr<audit::Driver> driver = TRY(choose_driver(arguments));
  audit::Options options = arguments.options;
  options.template_name =
      TRY(given_once("--template", arguments.template_name,
                     arguments.all ? image::kRuntimesTemplate : image::kBaseTemplate));
  if (arguments.all) options.families = image::families();
  const std::string modes = TRY(given_once("--mode", arguments.modes, audit::kDefaultModes));
  options.modes = TRY(audit::parse_modes(modes));
  options.users_probes =
      TRY(about("--probe",
                audit::parse_users_probes(arguments.probes, audit::probes_with(options.families))));
  // Opened first, so that a wrong path does not cost the whole audit. An earlier page stays until
  // there is a new one.
  if (!arguments.html.empty()) {
    const Result<Fd> page = Fd::open(arguments.html, O_WRONLY | O_CREAT, 0644);
    if (!page) return fail(Fault::invalid, "--html: {}", page.error().message);
  }
  const audit::Report report = driver ? TRY(audit::run(*driver, options, show_progress))
                                      : TRY(open_local_host().and_then([&](const auto& host) {
                                          return audit::run(host->repository, host->vms, options);
                                        }));
  TRY(print(arguments.json ? audit::to_json(report) : audit::to_table(report)));
  if (!arguments.html.empty()) TRY(write_file(arguments.html, audit::to_html(report), 0644));
  TRY(report.check_complete());
  const std::vector<std::string> failures = report.failures();
  for (const std::string& failure : failures) complain(failure);
  if (!report.left_behind.empty()) {
    return fail(Fault::failed, "the driver did not remove {}", join(report.left_behind, ", "));
  }
  return failures.empty() ? kSuccess : kFinding;
}

}  // namespace

void declare_audit(const Subcommand& unclone) {
  const Subcommand command =
      unclone.add("audit", "Restore one snapshot many times, and show what the clones share",
                  "audit --clones 10 --mode bare,unclone");
  AuditArguments& arguments = command.runs(run_audit);
  command.number("--clones", arguments.options.clones, 2, 1000, "Restores in each mode");
  command.flag("--all", arguments.all,
               "Also probe Go, Rust, more interpreters, C libraries, PyTorch and servers");
  command.list("--template", arguments.template_name,
               "The template to audit (base; with --all, runtimes)");
  command.list("--mode", arguments.modes,
               "With commas: bare, vmgenid, post-resume, unclone (these four by default), "
               "no-vmgenid, fork, replay, rollback");
  command.list("--driver", arguments.driver, "Audit another platform, through this program");
  command.list("--driver-timeout", arguments.driver_timeout,
               "How long one call of the driver may take (5m)");
  command.list("--probe", arguments.probes,
               "NAME=COMMAND, whose output must differ in every clone");
  command.text("--html", arguments.html, "Also write the report to this file, as one page");
  command.flag("--json", arguments.json, "Print JSON");
}

}  // namespace unclone::cli
