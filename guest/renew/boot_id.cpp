// The boot ID. No system call sets it, so the host overwrites the kernel's variable just before the
// renewal (src/vm/boot_id.h). This step fails the renewal unless the kernel shows the new value.
#include <fcntl.h>

#include <array>

#include "base/io/fd.h"
#include "base/text/text.h"
#include "renew/step.h"

namespace unclone::renew {
namespace {

Result<Action> prepare_boot_id(const Census& /*census*/) {
  // Opened before any workload has run, which may mount something else there.
  static const Result<Fd> kFile = Fd::open("/proc/sys/kernel/random/boot_id", O_RDONLY);
  if (!kFile) return Failure(kFile.error());
  return [](const Renewal& renewal) -> Result<void> {
    std::array<char, 64> line{};
    const std::size_t length = TRY(kFile->read_at(0, line));
    if (trim({line.data(), length}) == renewal.identity->boot_id) return {};
    return fail(Fault::internal, "the kernel does not show the new boot ID");
  };
}

}  // namespace

const Step kBootId{"boot_id", carries<&Renewal::identity>, prepare_boot_id};

}  // namespace unclone::renew
