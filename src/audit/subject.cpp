#include "audit/subject.h"

#include <cstring>

#include "base/text/units.h"
#include "sandbox/launch.h"
#include "wire/draw_counter.h"

namespace unclone::audit {
namespace {

using sandbox::Workload;
using vm::Guest;

constexpr std::uint64_t kWindowDraws = 2000;
/// Where every clone's drawer stops: further than it gets before it is told to.
constexpr std::uint64_t kDrawsAfterCapture = 8000;

Result<std::uint64_t> draws_begun(const scan::Image& memory, std::string_view tag) {
  std::uint64_t begun = 0;
  // A stale copy of the page, or of the tag alone, has a lower count or none.
  for (const auto& [offset, bytes] : memory.regions()) {
    for (std::size_t page = 0; page < bytes.size(); page += kPageSize) {
      if (!bytes.substr(page).starts_with(tag)) continue;
      wire::DrawCounter counter;
      std::memcpy(&counter, &bytes[page], sizeof counter);
      if (counter.begun < (std::uint64_t{1} << 32)) begun = std::max(begun, counter.begun);
    }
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

Result<Subject> Subject::prepare(vm::Factory& vms, const snapshots::Snapshot& template_snapshot,
                                 Workload captured, std::span<const image::Family> families,
                                 std::span<const Probe> users_probes) {
  constexpr int kTries = 4;
  // Fifty copies of the template's processes must not call on anyone.
  Guest guest =
      TRY(sandbox::launch_and_run(vms, template_snapshot, {.egress = net::Egress::off()})).guest;
  guest.blueprint.egress = net::Egress::off();
  Subject subject;
  subject.users_probes_ = users_probes;
  subject.panel_ = TRY(guest.explain(Panel::start(guest, captured == Workload::frozen, families)));
  // The kernel also reseeds on a timer. If that is due just after the capture, clones come out
  // different by luck, and a renewal that did nothing would pass. Such a capture is taken again.
  for (int tries = 1;; ++tries) {
    subject.tag_ = to_hex(random_bytes(wire::DrawCounter().tag.size() / 2));
    subject.panel_.native().ask(guest, "draw " + subject.tag_);
    TRY(subject.capture(vms, guest, captured));
    TRY(guest.vm->pause());  // Its drawer would take a CPU from the clones.
    TRY(snapshots::flatten(subject.snapshot_));
    if (TRY(subject.shows_shared_generator(vms))) return subject;
    if (tries == kTries) break;
    TRY(guest.vm->resume());
    TRY(sandbox::carry_on(vms.settings, guest));
    subject.panel_.native().ask(guest, "window 0 0 0");  // Stops the drawer.
  }
  vms.progress(Tell::warning,
               "bare clones of this template do not draw the same numbers, so "
               "the probes of the kernel's generator have no control");
  return subject;
}

void Subject::add_uncovered(std::vector<wire::Uncovered>& known) const {
  for (const wire::Uncovered& process : snapshot_.manifest.uncovered) {
    const bool is_known = std::ranges::count(known, process.pid, &wire::Uncovered::pid) != 0;
    if (!is_known && !is_in_every_audit(process)) known.push_back(process);
  }
}

Result<void> Subject::capture(vm::Factory& vms, Guest& guest, Workload workload) {
  snapshot_ = TRY(sandbox::capture(vms, guest, {workload}));
  first_draw_ = TRY(draws_begun(TRY(snapshots::view_of_memory(snapshot_)), tag_));
  return {};
}

Result<bool> Subject::shows_shared_generator(vm::Factory& vms) const {
  std::vector<std::string> values;
  while (values.size() < 2) {
    const Guest clone = TRY(vms.restore(snapshot_, {.signal_vmgenid = false}));
    TRY(clone.call(wire::Claim{}));
    Panel panel = panel_;
    values.push_back(read_kernel(clone, panel)["getrandom"].value_or(""));
  }
  return values[0] == values[1];
}

Readings Subject::read_kernel(const Guest& guest, Panel& panel) const {
  Readings readings = panel.native().ask(
      guest,
      fmt::format("window {} {} {}", first_draw_, kWindowDraws, first_draw_ + kDrawsAfterCapture));
  readings.merge(panel.native().ask(guest, "machine"));
  return readings;
}

Readings Subject::read_all(const Guest& guest) const {
  Panel panel = panel_;
  Readings readings = read_kernel(guest, panel);
  readings.emplace("wall_clock", measure_clock(guest, panel.native()));
  readings.merge(panel.ask_programs(guest));
  for (const Probe& probe : users_probes_)
    readings.emplace(probe.name, run_users_probe(guest, probe));
  return readings;
}

Result<Readings> Subject::examine(vm::Factory& vms, const Mode& mode) const {
  return read_all(TRY(mode.restore(vms, snapshot_)));
}

Result<Subject> Subject::fork(vm::Factory& vms, const Mode& mode, Readings& parent) const {
  Guest guest = TRY(mode.restore(vms, snapshot_));
  Subject forked;
  std::tie(forked.panel_, forked.users_probes_, forked.tag_) =
      std::tie(panel_, users_probes_, tag_);
  TRY(forked.capture(vms, guest, Workload::frozen));
  TRY(sandbox::carry_on(vms.settings, guest));
  parent = forked.read_all(guest);
  return forked;
}

}  // namespace unclone::audit
