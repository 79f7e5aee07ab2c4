#include "vmm/qemu/hole_punch_filter.h"

#include <fcntl.h>
#include <seccomp.h>
#include <unistd.h>

#include <memory>

#include "base/sparse.h"
#include "base/units.h"

namespace unclone::vmm::qemu {

Result<std::string> make_hole_punch_filter() {
  const std::unique_ptr<void, decltype(&seccomp_release)> filter(seccomp_init(SCMP_ACT_ALLOW),
                                                                 seccomp_release);
  const scmp_arg_cmp punches{1, SCMP_CMP_MASKED_EQ, FALLOC_FL_PUNCH_HOLE, FALLOC_FL_PUNCH_HOLE};
  const Fd program = TRY(make_memory_file("unclone-filter", 0));
  if (!filter ||
      seccomp_rule_add_array(filter.get(), SCMP_ACT_ERRNO(0), SCMP_SYS(fallocate), 1, &punches) !=
          0 ||
      seccomp_export_bpf(filter.get(), program.get()) != 0) {
    return fail(Fault::internal, "libseccomp cannot make QEMU's filter");
  }
  ::lseek(program.get(), 0, SEEK_SET);
  return program.read_all(kMiB);
}

}  // namespace unclone::vmm::qemu
