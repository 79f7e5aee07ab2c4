#include "fleet/watchdog.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <set>
#include <thread>

#include "base/io/file.h"
#include "base/process/child.h"
#include "base/text/kernel_tables.h"
#include "fleet/lease.h"
#include "vmm/vmm.h"

namespace unclone::fleet {
namespace {

// In the watchdog's folder.
constexpr const char* kDutyLock = "lock";
constexpr const char* kUntilFile = "until";
constexpr const char* kSparedFolder = "spared";
/// So that a successor knows which VMs to let go on. The daemon stops some of its own accord.
constexpr const char* kStoppedFolder = "stopped";

std::int64_t read_until(const Path& folder) {
  return parse_number<std::int64_t>(trim(read_file(folder / kUntilFile).value_or(""))).value_or(0);
}

bool is_stopped(pid_t pid) {
  const std::string stat = read_file(fmt::format("/proc/{}/stat", pid)).value_or("");
  return process_state(stat).value_or('T') == 'T';
}

void signal_vm(const vmm::Worker& vm, bool stop) {
  std::optional<Child> process = Child::adopt(vm.pid, [&] { return vm.is_still_there(); });
  if (!process) return;
  best_effort(stop ? process->hold_still(0s) : process->go_on());
  process->release();
}

class Watch {
 public:
  explicit Watch(config::Settings settings) : settings_(std::move(settings)) {
    for (std::string& name :
         list_folder(folder_ / kStoppedFolder).value_or(std::vector<std::string>()))
      stopped_.insert(std::move(name));
  }

  void run() {
    for (Deadline next_roll_call = 1s;; std::this_thread::sleep_for(50ms)) {
      if (uptime_ms() >= read_until(folder_)) {
        stop_vms();
      } else if (!stopped_.empty()) {
        let_vms_go_on();
      }
      if (!next_roll_call.passed()) continue;
      next_roll_call = 1s;
      if (is_dismissed()) return;
    }
  }

 private:
  void stop_vms() {
    for (const vmm::Worker& vm : vmm::find_workers(settings_.vms_folder())) {
      const std::string name = vm.folder.filename();
      if (path_exists(folder_ / kSparedFolder / name) || is_stopped(vm.pid)) continue;
      stopped_.insert(name);
      best_effort(write_file(folder_ / kStoppedFolder / name, ""));
      signal_vm(vm, true);
    }
  }

  void let_vms_go_on() {
    for (const vmm::Worker& vm : vmm::find_workers(settings_.vms_folder())) {
      if (stopped_.contains(vm.folder.filename())) signal_vm(vm, false);
    }
    for (const std::string& name : std::exchange(stopped_, {}))
      best_effort(remove_tree(folder_ / kStoppedFolder / name));
  }

  bool is_dismissed() {
    if (path_exists(folder_)) {
      // Kept to the end, so that the next daemon does not take this watchdog for its own.
      no_daemon_ = lock_file(settings_.daemon_lock(), 0s);
      if (!no_daemon_) return false;
    }
    if (vmm::find_workers(settings_.vms_folder()).empty()) return true;
    no_daemon_ = Fd();
    return false;
  }

  config::Settings settings_;
  Path folder_ = settings_.watchdog_folder();
  std::set<std::string> stopped_;
  Result<Fd> no_daemon_;
};

}  // namespace

Result<Watchdog> Watchdog::start(const config::Settings& settings) {
  const Path folder = settings.watchdog_folder();
  for (const char* name : {kSparedFolder, kStoppedFolder}) TRY(make_folders(folder / name));
  Watchdog watchdog(settings, TRY(Fd::open(folder / kUntilFile, O_WRONLY | O_CREAT)));
  TRY(watchdog.keep_running());
  return watchdog;
}

Result<void> Watchdog::keep_running() const {
  const Result<Fd> duty = lock_file(settings_.watchdog_folder() / kDutyLock, 0s);
  if (!duty) return duty.error().fault == Fault::timeout ? Result<void>() : Failure(duty.error());
  // It inherits the lock, and holds it for as long as it lives.
  Child starter =
      TRY(Child::spawn({.arguments = {"/proc/self/exe", kWatchdogCommand, settings_.home},
                        .descriptors = {{3, duty->get()}},
                        .directory = "/",
                        .orphan_signal = 0}));
  if (TRY(starter.wait(1min)) == 0) return {};
  return fail(Fault::internal, "the node's watchdog does not start");
}

Result<void> Watchdog::extend(std::int64_t until_uptime_ms) const {
  // In place, which works on a full disk.
  return until_.write_at(0, fmt::format("{:20}", until_uptime_ms));
}

Result<void> Watchdog::shorten(std::int64_t until_uptime_ms) const {
  return extend(std::min(until_uptime_ms, read_until(settings_.watchdog_folder())));
}

Result<void> Watchdog::spare(const std::string& folder, bool spared) const {
  const Path mark = settings_.watchdog_folder() / kSparedFolder / folder;
  return spared ? write_file(mark, "") : remove_tree(mark);
}

Result<void> Watchdog::tidy() const {
  for (const std::string& name : TRY(list_folder(settings_.watchdog_folder() / kSparedFolder))) {
    if (!path_exists(settings_.vms_folder() / name)) TRY(spare(name, false));
  }
  return {};
}

Result<void> run_watchdog(const Path& home) {
  const pid_t watchdog = ::fork();
  if (watchdog < 0) return fail_errno("start the watchdog");
  if (watchdog > 0) return {};
  ::setsid();
  // A service manager sends these to every process, while the daemon still has VMs to move.
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) std::ignore = std::signal(signal, SIG_IGN);
  best_effort(write_file("/proc/self/oom_score_adj", "-1000"));
  Watch watch({.home = home});
  watch.run();
  ::close(3);
  ::_exit(0);
}

}  // namespace unclone::fleet
