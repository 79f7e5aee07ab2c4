#include "bench/heavy/worker.h"

#include <charconv>

#include "bench/first_output.h"
#include "image/embedded.h"
#include "vm/files.h"

namespace unclone::bench {

Result<Worker> Worker::create(Rig& rig) {
  Worker worker{&rig, TRY(rig.create())};
  const vm::Guest& guest = rig.guest(worker.id);
  TRY(vm::put_bytes(guest, "/run/heavy.py", embedded::heavy_workload(), 0644));
  TRY(vm::run_script(guest, "mkdir -p /srv && mkfifo /run/asked /run/answered"));
  TRY(
      guest.call(vm::shell_command("python3 /run/heavy.py <>/run/asked 1<>/run/answered; echo "
                                   "ended 1<>/run/answered; sleep 1d")));
  TRY(worker.step());
  return worker;
}

Result<double> Worker::ask(std::string_view command) const {
  vm::Transcript said;
  const std::string script =
      fmt::format("echo {} >/run/asked; read -r line </run/answered; echo $line", command);
  TRY(vm::run_command(rig->guest(id), vm::shell_command(script), 30min, said.sink()));
  double answer = 0;
  if (std::from_chars(said.text.data(), said.text.data() + said.text.size(), answer).ec ==
      std::errc())
    return answer;
  return fail(Fault::guest, "the workload, which needs Python, did not answer '{}'", command);
}

Result<void> Worker::step() const {
  TRY(ask(is_heavy ? "change" : "rest"));
  rig->settle();
  return {};
}

Result<SnapshotId> Worker::checkpoint(Report& report, const std::string& figure) const {
  const Clock::time_point start = Clock::now();
  SnapshotId made = TRY(rig->service().checkpoint(id, {})).id();
  if (!figure.empty()) report.record(figure, Clock::now() - start);
  return made;
}

Result<Worker> Worker::fork(Report& report, const std::string& figure) const {
  const Clock::time_point start = Clock::now();
  Worker child{rig, TRY(rig->service().fork(id, 1, {})).front().id, is_heavy};
  const Clock::time_point answered = TRY(first_output(rig->guest(child.id)));
  if (!figure.empty()) report.record(figure, answered - start);
  return child;
}

Result<void> Worker::roll_back(const SnapshotId& to, Report& report,
                               const std::string& figure) const {
  const Clock::time_point start = Clock::now();
  TRY(rig->service().rollback(id, to, {}));
  const Clock::time_point answered = TRY(first_output(rig->guest(id)));
  if (!figure.empty()) report.record(figure, answered - start);
  return {};
}

Result<void> Worker::remove() const {
  return rig->service().remove(id);
}

Result<void> Worker::watch(Report& report, const std::string& figure,
                           const std::function<Result<void>()>& job) const {
  TRY(ask("watch"));
  TRY(job());
  report.record(figure, "ms", TRY(ask("stop")));
  return {};
}

}  // namespace unclone::bench
