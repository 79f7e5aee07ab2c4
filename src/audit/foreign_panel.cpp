#include "audit/foreign_panel.h"

#include <algorithm>
#include <array>

#include "audit/kit.h"
#include "audit/probe_program.h"
#include "base/random.h"
#include "base/text/text.h"

namespace unclone::audit {
namespace {

/// The native one is first, as every new process draws from the kernel.
constexpr std::array kForeignSources = {Source::native, Source::node, Source::python, Source::java};

std::string program_name(Source source) {
  constexpr std::array kNames = {"native", "python", "node", "java"};
  return kNames.at(static_cast<std::size_t>(source));
}

std::optional<std::string> out_of_reach(std::string_view probe) {
  if (probe == "window" || probe == "monotonic_clock") {
    return "it needs the snapshot's memory, to tell the instant of the capture";
  }
  if (probe == "generation" || probe == "registered_memory" || probe == "after_restore_hook" ||
      probe == "restarted_process") {
    return "it probes Unclone's own guest interface";
  }
  if (probe == "open_connections") return "it needs a peer in the platform's network";
  return std::nullopt;
}

std::string native_question(std::span<const std::string> probes) {
  return fmt::format("./probes ask native 'read {} {}'\n", kSshPort, join(probes, " "));
}

/// The kit travels as one input, which the script cuts up: a call may be slow, and tar absent.
std::string unpack_script(const std::string& folder, std::string& input) {
  std::string script = fmt::format("set -e; umask 077; mkdir {0}; cd {0}; cat >kit\n", folder);
  for (const KitFile& file : kit_files()) {
    script += fmt::format("tail -c +{} kit | head -c {} >{}\n", input.size() + 1,
                          file.content.size(), file.name);
    input += file.content;
  }
  return script + fmt::format(R"([ $(wc -c <kit) -eq {} ] ||
    {{ echo 'the command did not get all its input' >&2; exit 1; }}
    chmod 700 probes
    )",
                              input.size());
}

/// If a server fails, the probes that need it say so. Only root can start sshd.
std::string servers_script() {
  return fmt::format(R"(mkdir -p /run/sshd 2>/dev/null || :
    /usr/sbin/sshd -p {} -o ListenAddress=127.0.0.1 -o PidFile=none >/dev/null 2>&1 || :
    if {} >/dev/null 2>&1; then ./probes serve {}; fi
    )",
                     kSshPort, kMakeCertificate, join(tls_server_command(), " "));
}

}  // namespace

Readings parse_answers(std::string output) {
  std::ranges::replace(output, '\n', '\t');
  const Readings all = parse_readings(output);
  Readings known;
  for (const Probe& probe : built_in_probes()) {
    const auto program = all.find(program_name(probe.source));
    const auto found = program != all.end() && !program->second ? program : all.find(probe.name);
    if (found != all.end()) known.emplace(probe.name, found->second);
  }
  return known;
}

Result<ForeignPanel> ForeignPanel::start(const Driver& driver, const std::string& sandbox) {
  ForeignPanel panel;
  panel.folder_ = "/tmp/audit-" + to_hex(random_bytes(8));
  std::string input;
  std::string script = unpack_script(panel.folder_, input) + servers_script();
  for (const Source source : kForeignSources) {
    script += fmt::format("./probes start {} {}\n", program_name(source),
                          join(command_of(source, panel.folder_), " "));
  }
  std::vector<std::string> natives;
  for (const Probe& probe : built_in_probes()) {
    if (probe.source == Source::native && !out_of_reach(probe.name)) natives.push_back(probe.name);
  }
  const std::string output = TRY(driver.execute(sandbox, script + native_question(natives), input));
  panel.first_ = parse_answers(output);
  if (panel.probes_to_ask(Source::native).empty()) {
    return fail(Fault::failed, "the probes did not start in {}, or their output was lost{}",
                sandbox, quote_tail(output, 3));
  }
  return panel;
}

std::optional<std::string> ForeignPanel::obstacle_to(const Probe& probe) const {
  if (std::optional<std::string> reason = out_of_reach(probe.name)) return reason;
  if (probe.nature == Nature::clock) return std::nullopt;
  const auto found = first_.find(probe.name);
  if (found == first_.end()) return "the template lacks its runtime";
  if (!found->second) return found->second.error().message;
  if (found->second->empty()) return "it has no value there";
  return std::nullopt;
}

std::vector<std::string> ForeignPanel::probes_to_ask(Source source) const {
  std::vector<std::string> names;
  for (const Probe& probe : built_in_probes()) {
    if (probe.source == source && probe.nature != Nature::clock && !obstacle_to(probe)) {
      names.push_back(probe.name);
    }
  }
  return names;
}

Result<Readings> ForeignPanel::ask(const Driver& driver, const std::string& clone) const {
  // One machine that is asked twice draws different values, and would pass for two good clones.
  std::string script = fmt::format(R"(set -e
    cd {} || {{ echo "this clone lacks the snapshot's files" >&2; exit 1; }}
    [ ! -e asked ] || {{ echo 'this is not a new clone: it has been asked before' >&2; exit 1; }}
    : >asked
    )",
                                   folder_);
  for (const Source source : kForeignSources) {
    const std::vector<std::string> probes = probes_to_ask(source);
    if (probes.empty()) continue;
    script += source == Source::native
                  ? native_question(probes)
                  : fmt::format("./probes ask {} draw\n", program_name(source));
  }
  const std::string output = TRY(driver.execute(clone, script));
  Readings readings = parse_answers(output);
  if (std::ranges::none_of(readings, [](const auto& one) { return one.second.has_value(); })) {
    return fail(Fault::failed,
                "no probe answers in {}; a clone must keep the snapshot's running processes{}",
                clone, quote_tail(output, 3));
  }
  return readings;
}

Result<ForeignPanel::ClockError> ForeignPanel::measure_clock(const Driver& driver,
                                                             const std::string& clone) const {
  constexpr int kTries = 5;
  const std::string script = fmt::format("cd {} && exec ./probes ask native clock", folder_);
  for (int tries = 1;; ++tries) {
    const std::int64_t before = wall_clock_ms();
    Readings answer = parse_answers(TRY(driver.execute(clone, script)));
    const std::int64_t after = wall_clock_ms();
    const auto reading = parse_number<std::int64_t>(TRY(answer["wall_clock"]));
    if (!reading || *reading < 0) return fail(Fault::failed, "the clock's reading is not a time");
    const std::int64_t read = *reading / 1'000'000;
    const ClockError error{std::max({before - read, read - after, std::int64_t{0}}),
                           std::max(read - before, after - read)};
    const bool is_hopeless = after - before > 4 * kClockTolerance;
    if (!error.is_blurred() || is_hopeless || tries == kTries) return error;
  }
}

}  // namespace unclone::audit
