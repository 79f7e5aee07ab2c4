#include "audit/panel.h"

#include "audit/kit.h"
#include "base/digest.h"
#include "base/text/text.h"
#include "vm/command.h"
#include "vm/files.h"
#include "wire/image.h"

namespace unclone::audit {
namespace {

using vm::Guest;

constexpr const char* kFolder = "/run/audit";

/// An emulator takes long to import PyTorch, or to make a cluster for PostgreSQL.
constexpr Milliseconds kFamilysPatience = 10min;

constexpr const char* kHook = R"(#!/bin/sh
read -r value </proc/sys/kernel/random/uuid
echo "$value" >/run/audit/hooked
)";

constexpr const char* kRestartedShell = R"(read -r value </proc/sys/kernel/random/uuid
trap '' PIPE
while :; do echo "$value" >/run/audit/restarted; done 2>/dev/null)";

std::vector<std::string> probes_of(Source source) {
  std::vector<std::string> names;
  for (const Probe& probe : built_in_probes()) {
    if (probe.source == source && (!probe.is_optional || source == Source::java)) {
      names.push_back(probe.name);
    }
  }
  return names;
}

Result<void> put_programs(const Guest& guest) {
  const Path folder = kFolder;
  for (const KitFile& file : kit_files()) {
    TRY(vm::put_bytes(guest, folder / file.name, file.content, file.mode));
  }
  return vm::put_bytes(guest, folder / "hook", kHook, 0755);
}

/// If one of these fails, the probes that need it say so.
void start_servers(const Guest& guest) {
  best_effort(vm::run_script(guest, fmt::format(R"(cd {}
    /usr/sbin/sshd -p {} -o PidFile=none
    {}
    mkfifo restarted
    ./hook)",
                                                kFolder, kSshPort, kMakeCertificate)));
  best_effort(guest.call(wire::StartProcess{
      .arguments = tls_server_command(), .user = wire::kRoot, .directory = kFolder}));
}

/// As if the template had it, with on_clone = "restart".
Result<void> start_restarted_shell(Guest& guest) {
  wire::StartProcess shell = vm::shell_command(kRestartedShell);
  shell.restartable = true;
  TRY(guest.call(shell));
  catalog::OnClone& on_clone = guest.blueprint.on_clone;
  if (on_clone.restarts.empty()) {
    on_clone = {.ready = ":", .ready_timeout_ms = 60'000, .systemd = on_clone.systemd};
  }
  on_clone.restarts.push_back({.command = kRestartedShell, .user = wire::kRoot, .restart = true});
  return {};
}

Result<std::vector<ProbeProgram>> start_families(const Guest& guest,
                                                 std::span<const image::Family> families) {
  const auto in_folder = [](std::string_view script) {
    return fmt::format("cd {}\n{}", kFolder, script);
  };
  std::vector<ProbeProgram> programs;
  for (const image::Family& family : families) {
    if (family.probes.empty()) continue;
    TRY(vm::put_bytes(guest, Path(kFolder) / family.file, image::family_file(family.file), 0644));
    vm::Transcript ignored;
    // A guest that fails to answer is not one that lacks the runtime.
    const wire::Exit test = TRY(vm::run_command(guest, vm::shell_command(in_folder(family.present)),
                                                kFamilysPatience, ignored.sink()));
    if (test.status != 0) continue;
    std::vector<std::string> names;
    names.reserve(family.probes.size());
    for (const image::Family::Probe& probe : family.probes) names.emplace_back(probe.name);
    programs.push_back(ProbeProgram::start(guest, {"/bin/sh", "-c", in_folder(family.command)},
                                           std::move(names), kFamilysPatience));
  }
  return programs;
}

}  // namespace

Result<Panel> Panel::start(Guest& guest, bool hooks, std::span<const image::Family> families) {
  if (const Result<void> shell = vm::run_script(guest, ":"); !shell) {
    return Failure(about("the audit needs /bin/sh in the template", shell).error());
  }
  TRY(put_programs(guest));
  // With its real-time priority, the agent would get ahead of the workload even without a freeze,
  // and so would the kernel's threads with the workload held to one share of the CPU. Other stacks
  // have neither, and Unclone's result must not owe anything to them.
  best_effort(vm::run_script(guest, R"(chrt --other --pid 0 $PPID
    for group in /proc/$PPID/fd/*/rescue; do echo -cpu >"$group/../cgroup.subtree_control"; done)"));
  TRY(hooks ? vm::put_bytes(guest, "/etc/unclone/after-restore.d/audit", kHook, 0755)
            : vm::run_script(guest, "sed -i /unclone/d /etc/ld.so.preload || :"));
  Panel panel;
  // First, as they are slow, and what starts after them must not grow old: see examine_modes.
  panel.families_ = TRY(start_families(guest, families));
  start_servers(guest);
  TRY(start_restarted_shell(guest));

  const auto start = [&](Source source) {
    return ProbeProgram::start(guest, command_of(source, kFolder), probes_of(source));
  };
  panel.native_ = start(Source::native);
  panel.runtimes_ = {start(Source::node), start(Source::python)};
  if (vm::run_script(guest, "command -v java")) panel.runtimes_.push_back(start(Source::java));
  panel.native_.ask(guest, fmt::format("servers {}", kSshPort));
  return panel;
}

Readings Panel::ask_programs(const Guest& guest) {
  Readings readings;
  for (ProbeProgram& program : runtimes_) readings.merge(program.ask(guest, "draw"));
  readings.merge(native_.ask(guest, fmt::format("servers {}", kSshPort)));
  for (ProbeProgram& program : families_) {
    readings.merge(program.ask(guest, "draw"));
    // Or a probe that it leaves out would pass for one that was skipped.
    for (const std::string& probe : program.probes()) readings.try_emplace(probe, "");
  }
  return readings;
}

bool is_in_every_audit(const wire::Uncovered& process) {
  return process.program == "probes" ||
         process.detail.find(fmt::format("{}/probes.", kFolder)) != std::string::npos;
}

Result<std::string> run_users_probe(const Guest& guest, const Probe& probe) {
  wire::StartProcess command = vm::shell_command(probe.about);
  command.timeout_ms = vm::kCallTimeout.count();
  Digest digest;
  bool has_printed = false;
  vm::Transcript complaints;
  const auto take = [&](const wire::Output& output) {
    digest.add(output.out);
    has_printed |= !trim(output.out).empty();
    return complaints.sink()({.err = output.err});
  };
  const wire::Exit exit = TRY(vm::run_command(guest, command, 2 * vm::kCallTimeout, take));
  TRY(vm::require_success(exit, complaints));
  return has_printed ? digest.finish() : "";
}

}  // namespace unclone::audit
