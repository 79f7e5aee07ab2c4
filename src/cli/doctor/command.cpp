// unclone doctor
#include <array>

#include <nlohmann/json.hpp>

#include "base/io/wait.h"
#include "base/text/table.h"
#include "cli/commands.h"
#include "cli/doctor/checkup.h"
#include "cli/terminal.h"
#include "config/config.h"

namespace unclone::cli {
namespace {

struct DoctorArguments {
  bool json = false;
};

Result<int> run_doctor(const DoctorArguments& arguments) {
  constexpr std::array<const char*, 3> kHealthNames = {"ok", "weak", "missing"};
  nlohmann::json json;
  Table table;
  int status = kSuccess;
  const std::vector<Check> checks = check_host(TRY(config::Config::load()).host);
  TRY(check_interrupted());  // A trial that was cut short is no finding.
  for (const Check& check : checks) {
    const char* const health = kHealthNames.at(static_cast<std::size_t>(check.health));
    json.push_back({{"id", check.id}, {"status", health}, {"detail", check.detail}});
    table.push_back({check.id, health, check.detail});
    if (check.health == Health::missing) status = kFinding;
    if (check.fix.empty()) continue;
    json.back()["fix"] = check.fix;
    table.push_back({"", "", "fix: " + check.fix});
  }
  TRY(print(arguments.json
                ? json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + '\n'
                : format_table(table)));
  return status;
}

}  // namespace

void declare_doctor(const Subcommand& unclone) {
  const Subcommand command =
      unclone.add("doctor", "Show what this host can do, and how to mend what it lacks", "doctor");
  command.flag("--json", command.runs(run_doctor).json, "Print JSON");
}

}  // namespace unclone::cli
