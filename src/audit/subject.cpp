#include "audit/subject.h"

#include <cstring>

#include "base/units.h"
#include "image/embedded.h"
#include "sandbox/command.h"
#include "sandbox/restore.h"
#include "sandbox/transfer.h"
#include "wire/draw_counter.h"

namespace unclone::audit {
namespace {

using sandbox::Guest;
using sandbox::Host;
using sandbox::Workload;

constexpr std::uint64_t kWindowDraws = 2000;
/// Where every clone's drawer stops: further than it gets before it is told to.
constexpr std::uint64_t kDrawsAfterCapture = 8000;
constexpr int kSshPort = 22022;

Result<std::uint64_t> draws_begun(const Pages& changed, std::string_view tag) {
  const std::string_view bytes = changed.bytes();
  std::uint64_t begun = 0;
  // A stale copy of the page, or of the tag alone, has a lower count or none.
  for (std::size_t page = 0; page < bytes.size(); page += kPageSize) {
    if (!bytes.substr(page).starts_with(tag)) continue;
    wire::DrawCounter counter;
    std::memcpy(&counter, &bytes[page], sizeof counter);
    if (counter.begun < (std::uint64_t{1} << 32)) begun = std::max(begun, counter.begun);
  }
  if (begun == 0)
    return fail(Fault::guest, "the probe that draws across the capture is not running");
  return begun;
}

/// The clock's error in milliseconds, from the quickest of several questions.
Result<std::string> measure_clock(const Guest& guest, ProbeProgram& program) {
  constexpr std::int64_t kMillisecond = 1'000'000;
  std::int64_t quickest = INT64_MAX;
  std::int64_t error = 0;
  for (int tries = 0; tries < 30 && quickest > 10 * kMillisecond; ++tries) {
    const std::int64_t before = wall_clock_now();
    Readings answer = program.ask(guest, "clock");
    const std::int64_t took = wall_clock_now() - before;
    const auto reading = parse_number<std::int64_t>(TRY(answer["wall_clock"]));
    if (!reading || *reading < 0) return fail(Fault::guest, "the clock's reading is not a time");
    if (took < quickest) error = std::abs(*reading - (before + (took / 2)));
    quickest = std::min(quickest, took);
  }
  return std::to_string((error + kMillisecond - 1) / kMillisecond);
}

}  // namespace

Result<Subject> Subject::prepare(Host& host, const sandbox::Snapshot& template_snapshot) {
  constexpr int kTries = 4;
  Guest guest = TRY(sandbox::restore(host, template_snapshot)).guest;
  Subject subject;
  subject.programs_ = TRY(guest.explain(start_programs(guest)));
  // The kernel also reseeds on a timer. If that is due just after the capture, clones come out
  // different by luck, and a renewal that did nothing would pass. Such a capture is taken again.
  for (int tries = 1;; ++tries) {
    TRY(subject.capture_both(host, guest));
    if (TRY(subject.shows_shared_generator(host))) return subject;
    if (tries == kTries) break;
    TRY(sandbox::carry_on(host, guest));
    subject.programs_.native.ask(guest, "window 0 0 0");  // Stops the drawer.
  }
  host.progress(Tell::step,
                "warning: bare clones of this template do not draw the same numbers, so "
                "the probes of the kernel's generator have no control");
  return subject;
}

Result<Subject::Programs> Subject::start_programs(const Guest& guest) {
  const Path folder = "/run/audit";
  TRY(sandbox::put_bytes(guest, folder / "probes", embedded::native_probes(), 0755));
  TRY(sandbox::put_bytes(guest, folder / "probes.py", embedded::python_probes(), 0644));
  TRY(sandbox::put_bytes(guest, folder / "probes.js", embedded::node_probes(), 0644));
  // With its real-time priority, the agent would get ahead of the workload even without a freeze.
  // Other stacks' agents have none, and Unclone's result must not owe anything to it.
  best_effort(sandbox::run_script(guest, "chrt --other --pid 0 1"));
  // It listens by the time that it returns. If it fails, its probe will say so.
  best_effort(
      sandbox::run_script(guest, fmt::format("/usr/sbin/sshd -p {} -o PidFile=none", kSshPort)));
  Programs programs{
      ProbeProgram::start(guest, {folder / "probes"},
                          {"getrandom", "urandom", "kernel_uuid", "boot_id", "machine_id",
                           "hostname", "ssh_host_key", "next_pid", "wall_clock", "window", "aslr",
                           "kaslr", "existing_pids", "monotonic_clock"}),
      ProbeProgram::start(guest, {"python3", folder / "probes.py"},
                          {"python_random", "numpy_random", "openssl_rand"}),
      ProbeProgram::start(guest, {"node", folder / "probes.js"},
                          {"node_math_random", "node_crypto", "tls_ticket_key"})};
  programs.native.ask(guest, fmt::format("ssh {}", kSshPort));
  return programs;
}

Result<void> Subject::capture_both(Host& host, Guest& guest) {
  const std::string tag = to_hex(random_bytes(wire::DrawCounter().tag.size() / 2));
  programs_.native.ask(guest, "draw " + tag);
  for (const Workload workload : {Workload::running, Workload::frozen}) {
    captures_[workload].snapshot = TRY(sandbox::capture(host, guest, workload));
  }
  for (auto& [workload, capture] : captures_) {
    capture.first_draw = TRY(draws_begun(capture.snapshot.patch, tag));
    TRY(sandbox::flatten(capture.snapshot));
  }
  return {};
}

Result<bool> Subject::shows_shared_generator(Host& host) const {
  for (const auto& [workload, capture] : captures_) {
    std::vector<std::string> values;
    while (values.size() < 2) {
      const Guest clone = TRY(sandbox::revive(host, capture.snapshot, false));
      TRY(clone.call(wire::Claim{}));
      Programs programs = programs_;
      values.push_back(read_kernel(clone, workload, programs)["getrandom"].value_or(""));
    }
    if (values[0] != values[1]) return false;
  }
  return true;
}

Readings Subject::read_kernel(const Guest& guest, Workload captured, Programs& programs) const {
  const std::uint64_t first = captures_.at(captured).first_draw;
  Readings readings = programs.native.ask(
      guest, fmt::format("window {} {} {}", first, kWindowDraws, first + kDrawsAfterCapture));
  readings.merge(programs.native.ask(guest, "machine"));
  return readings;
}

Result<Readings> Subject::examine(Host& host, const Mode& mode) const {
  const Guest clone = TRY(mode.restore(host, captures_.at(mode.captured).snapshot));
  Programs programs = programs_;
  Readings readings = read_kernel(clone, mode.captured, programs);
  readings.emplace("wall_clock", measure_clock(clone, programs.native));
  readings.merge(programs.python.ask(clone, "draw"));
  readings.merge(programs.node.ask(clone, "draw"));
  readings.merge(programs.native.ask(clone, fmt::format("ssh {}", kSshPort)));
  return readings;
}

}  // namespace unclone::audit
