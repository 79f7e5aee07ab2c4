// The boot ID. The kernel's value cannot be set, so a file is mounted over it.
#include <sys/mount.h>

#include "renew/open_file.h"
#include "renew/step.h"

namespace unclone::renew {
namespace {

Result<Action> prepare_boot_id(const Census& /*census*/) {
  constexpr const char* kKernelBootId = "/proc/sys/kernel/random/boot_id";
  const Path path = Path(kRunFolder) / "boot_id";
  const OpenFile copy = TRY(OpenFile::open(path, 0444));
  std::error_code ignored;
  if (!std::filesystem::equivalent(path, kKernelBootId, ignored)) {
    ::umount2(kKernelBootId, MNT_DETACH);  // A mount of a copy that was since deleted.
    if (::mount(path.c_str(), kKernelBootId, nullptr, MS_BIND, nullptr) != 0) {
      return fail_errno("mount over {}", kKernelBootId);
    }
  }
  return [copy](const Renewal& renewal) { return copy.replace(renewal.identity->boot_id + '\n'); };
}

}  // namespace

const Step kBootId{"boot_id", carries<&Renewal::identity>, prepare_boot_id};

}  // namespace unclone::renew
