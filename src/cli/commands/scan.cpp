// unclone scan
#include <fcntl.h>

#include "cli/commands.h"
#include "cli/listing.h"
#include "cli/local_host.h"
#include "sandbox/secret_search.h"
#include "templates/bakes.h"
#include "templates/templates.h"

namespace unclone::cli {
namespace {

using sandbox::ScannedPart;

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

Result<std::vector<ScannedPart>> scan_subject(const ScanArguments& arguments,
                                              const scan::Scanner& scanner) {
  const std::string& subject = arguments.id;
  std::error_code ignored;
  if (subject.find('/') != std::string::npos ||
      std::filesystem::is_regular_file(subject, ignored)) {
    const scan::Image image = TRY(scan::Image::map(TRY(Fd::open(subject, O_RDONLY | O_NONBLOCK))));
    return std::vector{ScannedPart{subject, TRY(scanner.scan(image))}};
  }
  const std::unique_ptr<daemon::Host> host = TRY(open_local_host());
  catalog::SnapshotRecord record;
  if (subject.starts_with("sn_")) {
    record =
        TRY(catalog::get_snapshot(*host->repository.database, TRY(SnapshotId::parse(subject))));
    if (!record.stored) return record.id().missing();
  } else {
    const catalog::Template built =
        TRY(templates::get_template(host->repository, host->vms, arguments.tenant, subject));
    record = TRY(templates::Bakes(host->repository, host->vms, built, arguments.tenant).get());
  }
  snapshots::Pins pins(host->repository.sweep_lock);
  TRY(pins.add_snapshot(record.manifest));
  return sandbox::scan_snapshot(host->repository.layers, TRY(host->repository.storage.load(record)),
                                scanner);
}

Result<int> run_scan(const ScanArguments& arguments) {
  Json findings = Json::array();
  bool is_clean = true;
  for (const auto& [part, report] : TRY(scan_subject(arguments, TRY(make_scanner(arguments))))) {
    for (const scan::Finding& found : report.findings) {
      findings.push_back({{"id", found.fingerprint},
                          {"kind", found.kind},
                          {"part", part},
                          {"offset", found.offset},
                          {"count", found.count},
                          {"preview", found.preview}});
    }
    if (!report.complete)
      complain(fmt::format("{} has too much to go through; there may be more", part));
    is_clean = is_clean && report.clean();
  }
  if (is_clean && !arguments.json) {
    complain("no findings");
    return kSuccess;
  }
  TRY(print_list(findings, arguments.json, {"id", "part", "offset", "count", "preview"}));
  return is_clean ? kSuccess : kFinding;
}

}  // namespace

void declare_scan(const Subcommand& unclone) {
  const Subcommand command = unclone.add(
      "scan", "Search a snapshot, a template or a memory file for secrets", "scan ./vm.mem");
  ScanArguments& arguments = command.runs(run_scan);
  command.text("subject", arguments.id, "A snapshot's ID, a template's name, or a file");
  command.text("--rules", arguments.rules, "A TOML file of your own rules and allow-list");
  command.list("--allow", arguments.allow, "A kind, or one finding's ID, to pass over");
  command.text("--tenant", arguments.tenant, "Whose template it is");
  command.flag("--json", arguments.json, "Print JSON");
}

}  // namespace unclone::cli
