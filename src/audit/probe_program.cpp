#include "audit/probe_program.h"

#include "base/text/units.h"
#include "wire/image.h"

namespace unclone::audit {
namespace {

constexpr std::uint64_t kProbeReader = 1;

}  // namespace

ProbeProgram ProbeProgram::start(const vm::Guest& guest, std::vector<std::string> arguments,
                                 std::vector<std::string> probes, Deadline ready) {
  ProbeProgram program;
  program.probes_ = std::move(probes);
  const wire::StartProcess command{.arguments = std::move(arguments),
                                   .user = wire::kRoot,
                                   .input = true,
                                   .reader = kProbeReader};
  program.process_ = guest.call(command).map([](const wire::ProcessInfo& info) { return info.id; });
  if (const Result<std::string> line = program.read_line(guest, ready); !line) {
    program.process_ = Failure(line.error());
  }
  return program;
}

Readings ProbeProgram::ask(const vm::Guest& guest, std::string request) {
  if (process_) {
    guest.channel->post(wire::WriteInput{*process_, std::move(request) + '\n'},
                        best_effort<wire::Done>);
  }
  const Result<std::string> line = read_line(guest, kPatience);
  if (line) return parse_readings(*line);
  process_ = Failure(line.error());
  Readings failed;
  for (const std::string& probe : probes_) failed.emplace(probe, line);
  return failed;
}

Result<std::string> ProbeProgram::read_line(const vm::Guest& guest, Deadline deadline) {
  const std::uint32_t process = TRY(process_);
  std::string line;
  std::string complaints;
  while (!line.ends_with('\n')) {
    if (deadline.passed() || line.size() + complaints.size() > kMiB) {
      return fail(Fault::guest, "the probe's answer does not end");
    }
    const wire::Output output =
        TRY(guest.call(wire::ReadOutput{process, kProbeReader, cursor_}, deadline));
    cursor_ = output.next;
    line += output.out;
    complaints += output.err;
    if (output.exit) {
      return fail(Fault::failed, "its program exited with status {}{}", output.exit->status,
                  quote_tail(complaints, 3));
    }
  }
  line.pop_back();
  return line;
}

Readings parse_readings(std::string_view line) {
  Readings readings;
  for (const std::string_view field : split(line, '\t')) {
    const std::size_t equals = field.find('=');
    if (equals == std::string_view::npos) continue;
    const std::string_view value = field.substr(equals + 1);
    Result<std::string> reading(value);
    if (value.starts_with('!'))
      reading = fail(Fault::failed, "{}", printable(value.substr(1, 200)));
    readings.emplace(field.substr(0, equals), std::move(reading));
  }
  return readings;
}

}  // namespace unclone::audit
