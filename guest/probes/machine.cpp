#include "probes/machine.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mount.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <fstream>

#include "base/io/fd.h"
#include "base/io/file.h"
#include "base/random.h"
#include "base/text/text.h"

namespace unclone::probes {
namespace {

Result<std::string> line_of(const Path& path) {
  return std::string(trim(TRY(read_file(path))));
}

Result<std::string> read_urandom() {
  std::string bytes(16, '\0');
  bytes.resize(TRY(TRY(Fd::open("/dev/urandom", O_RDONLY)).read_at(0, bytes)));
  return to_hex(bytes);
}

/// Where there are two copies both must be renewed, so a difference between them is a failure.
Result<std::string> read_machine_id() {
  std::string id = TRY(line_of("/etc/machine-id"));
  const Path copy = "/var/lib/dbus/machine-id";
  if (::access(copy.c_str(), F_OK) != 0 || id == TRY(line_of(copy))) return id;
  return fail(Fault::guest, "systemd's and D-Bus's machine IDs differ");
}

/// A container mounts a /proc of its own, which shows nothing that was mounted over the first. Only
/// root can make such a mount.
Result<std::string> read_boot_id() {
  constexpr const char* kFile = "sys/kernel/random/boot_id";
  std::string id = TRY(line_of(Path("/proc") / kFile));
  const Fd context(::fsopen("proc", FSOPEN_CLOEXEC));
  if (::fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) != 0) return id;
  const Fd fresh(::fsmount(context.get(), FSMOUNT_CLOEXEC, 0));
  if (!fresh || id == TRY(line_of(fresh.proc_path() / kFile))) return id;
  return fail(Fault::guest, "a fresh mount of /proc shows another boot ID");
}

Result<std::string> read_hostname() {
  utsname names{};
  if (::uname(&names) != 0) return fail_errno("read the host name");
  return std::data(names.nodename);
}

Result<std::string> read_next_pid() {
  const pid_t pid = ::fork();
  if (pid == 0) ::_exit(0);
  if (pid < 0) return fail_errno("fork");
  ::waitpid(pid, nullptr, 0);
  return std::to_string(pid);
}

Result<std::string> read_kernel_address() {
  std::ifstream symbols("/proc/kallsyms");
  for (std::string line; std::getline(symbols, line);) {
    if (line.starts_with("ffffffff")) return line.substr(0, line.find(' '));
  }
  return fail(Fault::denied, "/proc/kallsyms shows no address");
}

using Text = Result<std::string>;

// The generator is read first: a fork, among others, makes the kernel draw from it too.
constexpr std::array kReadings = {
    Reading{"getrandom", [] { return Text(to_hex(random_bytes(16))); }},
    Reading{"urandom", read_urandom},
    Reading{"kernel_uuid", [] { return line_of("/proc/sys/kernel/random/uuid"); }},
    Reading{"boot_id", read_boot_id},
    Reading{"machine_id", read_machine_id},
    Reading{"hostname", read_hostname},
    Reading{"next_pid", read_next_pid},
    Reading{"aslr", [] { return Text(fmt::format("{:x}", ::getauxval(AT_SYSINFO_EHDR))); }},
    Reading{"kaslr", read_kernel_address},
    Reading{"existing_pids", [] { return Text(std::to_string(::getpid())); }},
};

}  // namespace

std::span<const Reading> machine_readings() {
  return kReadings;
}

}  // namespace unclone::probes
