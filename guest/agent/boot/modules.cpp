#include "agent/boot/modules.h"

#include <sys/syscall.h>
#include <unistd.h>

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

}  // namespace unclone::agent
