#include "agent/boot/modules.h"

#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "agent/boot/modprobe.h"
#include "agent/boot/root_setup.h"
#include "agent/boot/runtimes.h"
#include "base/io/file.h"
#include "base/text/text.h"
#include "wire/balloon.h"

namespace unclone::agent {
namespace {

/// With init_on_free, the balloon's driver reports no free pages unless the device promises that
/// they come back as zeros. The driver asks for init_on_free through a static key, and without its
/// table of those a module sees every key at its default, which here is off. The rest of the kernel
/// zeroes as before. If a kernel works otherwise, all that is lost is the reporting.
void hide_init_on_free(std::string& module) {
  using std::string_view_literals::operator""sv;
  constexpr std::string_view kTable = "__jump_table\0"sv;
  constexpr std::string_view kSigned = "~Module signature appended~\n";
  if (read_file("/sys/module/module/parameters/sig_enforce").value_or("").starts_with('Y')) return;
  // The names of the sections come last.
  const std::size_t name = module.rfind(kTable);
  if (name == std::string::npos) return;
  module[name] = '.';
  // A wrong signature is refused. A missing one only taints the kernel.
  if (module.ends_with(kSigned)) module.pop_back();
}

/// An image that has modules of this very release keeps them.
Result<void> show_in_lib_modules() {
  utsname kernel{};
  ::uname(&kernel);
  const Path folder = Path("/lib/modules") / std::data(kernel.release);
  if (path_exists(folder / "modules.dep")) return {};
  TRY(make_folders(folder, 0755));
  return mount_at(folder, "", MS_BIND, "", kModuleFolder);
}

}  // namespace

std::optional<std::string> kernel_argument(std::string_view start) {
  const std::string line = read_file("/proc/cmdline").value_or("");
  for (const std::string_view argument : split(trim(line), ' ')) {
    if (argument.starts_with(start)) return std::string(argument.substr(start.size()));
  }
  return std::nullopt;
}

Result<void> load_modules() {
  for (const std::string& name : TRY(list_folder("/modules"))) {
    std::string module = TRY(read_file("/modules/" + name, std::size_t{256} << 20));
    if (name.ends_with("-virtio_balloon.ko") && kernel_argument(wire::kZeroingBalloonArgument)) {
      hide_init_on_free(module);
    }
    if (::syscall(SYS_init_module, module.data(), module.size(), "") != 0) {
      return fail_errno("load {}", name);
    }
  }
  return remove_tree("/modules");
}

Result<void> mount_module_disk(const std::string& disk) {
  const Path folder = kRuntimesInInitramfs;
  if (::link("/init", (folder / "modprobe").c_str()) != 0) return fail_errno("make modprobe");
  return mount_at(folder / "modules", "erofs", MS_RDONLY | MS_NODEV, "", "/dev/" + disk);
}

Result<void> offer_modules() {
  const Path program = Path(kRuntimesFolder) / "modprobe";
  TRY(write_file("/proc/sys/kernel/modprobe", program.native()));
  // The kernel needs neither of the rest, so nothing of the image's gives way to them.
  best_effort(show_in_lib_modules());
  constexpr std::array kPlaces = {"/sbin/modprobe", "/usr/sbin/modprobe", "/usr/bin/modprobe"};
  if (std::ranges::none_of(kPlaces, path_exists))
    std::ignore = ::symlink(program.c_str(), kPlaces.front());
  return {};
}

}  // namespace unclone::agent
