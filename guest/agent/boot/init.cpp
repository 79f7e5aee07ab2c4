#include "agent/boot/init.h"

#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "agent/boot/root_setup.h"
#include "agent/boot/runtimes.h"
#include "agent/processes/spawn.h"
#include "base/io/file.h"
#include "base/process/environment.h"

namespace unclone::agent {
namespace {

/// They would undo what renewal does to the addresses and the clock, replace the name server,
/// rename the interface, or wait on the console. A unit in /etc/systemd/system overrides a mask.
constexpr std::array kMaskedUnits = {
    "NetworkManager-wait-online.service",
    "NetworkManager.service",
    "console-getty.service",
    "dhcpcd.service",
    "getty@.service",
    "networking.service",
    "systemd-firstboot.service",
    "systemd-modules-load.service",
    "systemd-networkd-wait-online.service",
    "systemd-networkd.service",
    "systemd-networkd.socket",
    "systemd-remount-fs.service",
    "systemd-resolved.service",
    "systemd-timesyncd.service",
    "systemd-udev-settle.service",
    "systemd-udev-trigger.service",
    "systemd-udevd-control.socket",
    "systemd-udevd-kernel.socket",
    "systemd-udevd.service",
};

/// Not in /run/systemd/system, whose presence tells programs that systemd runs. This folder also
/// comes before the units of the distribution.
constexpr const char* kUnitFolder = "/run/systemd/system.attached";

Result<void> prepare_for_systemd() {
  // Every clone restarts systemd, which wants 16 MiB free, and journald. A full /run must not stop
  // that.
  TRY(mount_at("/run/systemd", "tmpfs", MS_NOSUID | MS_NODEV, "mode=755,size=48m"));
  TRY(mount_at("/run/log", "tmpfs", MS_NOSUID | MS_NODEV, "mode=755,size=20%"));
  const Path units = kUnitFolder;
  const Path journal = units / "systemd-journald.service.d";
  TRY(make_folders(journal, 0755));
  for (const char* const unit : kMaskedUnits) {
    if (::symlink("/dev/null", (units / unit).c_str()) != 0) return fail_errno("mask {}", unit);
  }
  // Each clone restarts it, and a line of forks would soon count as a crash loop.
  TRY(write_file(journal / "unclone.conf", "[Unit]\nStartLimitIntervalSec=0\n", 0644));
  // Its own default is 15% of the workload's limit, which in a small guest is a few dozen threads.
  const Path settings = "/run/systemd/system.conf.d";
  TRY(make_folders(settings, 0755));
  TRY(write_file(settings / "00-unclone.conf", "[Manager]\nDefaultTasksMax=50%\n", 0644));
  return {};
}

[[noreturn]] void execute_init(std::vector<std::string> arguments,
                               std::vector<std::string> environment, Fd report) {
  std::vector<char*> variables = to_pointers(environment);
  environ = variables.data();  // execvp searches the PATH of this.
  const std::vector<char*> words = to_pointers(arguments);
  ::execvp(words.front(), words.data());
  best_effort(report.write_all(std::generic_category().message(errno)));
  report = Fd();
  // If PID 1 ended, the kernel would panic before the agent had said why.
  for (;;) ::pause();
}

}  // namespace

Result<void> start_init(std::vector<std::string> arguments, Workload& workload,
                        std::span<const std::string> environment) {
  // They would stay the children of PID 1, and the agent would never hear of their end.
  siginfo_t child{};
  if (::getpid() != 1 || ::waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0) {
    return fail(Fault::conflict, "it can start only before any other process");
  }
  TRY(prepare_for_systemd());
  // Told that it is in a container, an init leaves devices, the console and the clock alone.
  std::vector<std::string> variables =
      with_hooks(overlay({kDefaultPath, "container=unclone"}, environment));
  Pipe report = TRY(Pipe::create());
  if (TRY(workload.give_up_first_pid())) {
    execute_init(std::move(arguments), std::move(variables), std::move(report.write_end));
  }
  report.write_end = Fd();
  const std::string complaint = TRY(report.read_end.read_all(kSmallFileLimit));
  if (complaint.empty()) return {};
  return fail(Fault::invalid, "cannot run {}: {}", arguments.front(), complaint);
}

}  // namespace unclone::agent
