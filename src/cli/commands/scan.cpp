// unclone scan
#include <fcntl.h>

#include "catalog/lookup.h"
#include "cli/commands.h"
#include "cli/listing.h"
#include "cli/local_host.h"
#include "sandbox/snapshot_scan.h"
#include "templates/bakes.h"
#include "templates/templates.h"

namespace unclone::cli {
namespace {

struct ScanArguments : Target {
  std::string rules;
  std::vector<std::string> allow;
  std::string tenant = catalog::kOwner;
};

Result<scan::Scanner> make_scanner(const ScanArguments& arguments) {
  scan::Rules rules;
  if (!arguments.rules.empty()) rules = TRY(scan::read_rules(arguments.rules));
  for (const std::string& entry : arguments.allow) {
    TRY(about("--allow", scan::check_allow_entry(entry, rules)));
    rules.allow.push_back(entry);
  }
  return scan::Scanner::compile(rules);
}

Result<sandbox::ScanOutcome> scan_file(const std::string& path, const scan::Scanner& scanner) {
  const scan::Image image = TRY(scan::Image::map(TRY(Fd::open(path, O_RDONLY | O_NONBLOCK))));
  const scan::Report report = TRY(scanner.scan(image));
  const std::string name = printable(path);
  sandbox::ScanOutcome outcome;
  for (const scan::Finding& found : report.findings)
    outcome.findings.push_back({found, name, {name}, {}, "in " + name});
  if (!report.complete) outcome.unfinished.push_back(name);
  return outcome;
}

Result<sandbox::ScanOutcome> scan_subject(const ScanArguments& arguments,
                                          const scan::Scanner& scanner) {
  const std::string& subject = arguments.id;
  std::error_code ignored;
  if (subject.find('/') != std::string::npos ||
      std::filesystem::is_regular_file(subject, ignored)) {
    return scan_file(subject, scanner);
  }
  const std::unique_ptr<daemon::Host> host = TRY(open_local_host());
  catalog::SnapshotRecord record;
  if (subject.starts_with("sn_")) {
    record = TRY(catalog::find_snapshot(*host->repository.database, subject,
                                        &catalog::SnapshotRecord::stored));
  } else {
    const catalog::Template built =
        TRY(templates::get_template(host->repository, host->vms, arguments.tenant, subject));
    record = TRY(templates::Bakes(host->repository, host->vms, built, arguments.tenant).get());
  }
  snapshots::Pins pins(host->repository.sweep_lock);
  TRY(pins.add_snapshot(record.manifest));
  return sandbox::scan_snapshot(host->vms, host->repository.layers,
                                TRY(host->repository.storage.load(record)), scanner);
}

Json json_of_finding(const sandbox::PlacedFinding& placed) {
  Json processes = Json::array();
  for (const wire::Holder& process : placed.processes)
    processes.push_back({{"program", process.program}, {"pid", process.pid}});
  return {{"id", placed.found.fingerprint},
          {"kind", placed.found.kind},
          {"part", placed.part},
          {"offset", placed.found.offset},
          {"count", placed.found.count},
          {"preview", placed.found.preview},
          {"where", placed.where},
          {"files", placed.files},
          {"processes", processes}};
}

Result<int> run_scan(const ScanArguments& arguments) {
  const sandbox::ScanOutcome outcome = TRY(scan_subject(arguments, TRY(make_scanner(arguments))));
  for (const std::string& part : outcome.unfinished)
    complain(fmt::format("{} has too much to go through; there may be more", part));
  if (outcome.clean() && !arguments.json) {
    complain("no findings");
    return kSuccess;
  }
  Json findings = Json::array();
  for (const sandbox::PlacedFinding& placed : outcome.findings)
    findings.push_back(json_of_finding(placed));
  TRY(print_list(findings, arguments.json, {"id", "part", "offset", "count", "preview", "where"}));
  return outcome.clean() ? kSuccess : kFinding;
}

}  // namespace

void declare_scan(const Subcommand& unclone) {
  const Subcommand command = unclone.add(
      "scan", "Search a snapshot, a template or a memory file for secrets", "scan ./vm.mem");
  ScanArguments& arguments = command.runs(run_scan);
  command.text("subject", arguments.id, "A snapshot's ID, a template's name, or a file");
  command.text("--rules", arguments.rules, "A TOML file of your own rules and allow-list");
  command.list("--allow", arguments.allow, "A kind, or one finding's fingerprint, to pass over");
  command.text("--tenant", arguments.tenant, "Whose template it is");
  command.flag("--json", arguments.json, "Print JSON");
}

}  // namespace unclone::cli
