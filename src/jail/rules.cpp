#include "jail/rules.h"

#include <unistd.h>

#include "base/io/sparse.h"
#include "base/text/units.h"

namespace unclone::jail {

void Rules::add(std::uint32_t action, int call, std::initializer_list<scmp_arg_cmp> conditions) {
  is_sound_ = is_sound_ && seccomp_rule_add_array(rules_.get(), action, call, conditions.size(),
                                                  conditions.begin()) == 0;
}

Result<std::string> Rules::compile() const {
  const Fd program = TRY(make_memory_file("unclone-filter", 0));
  if (!is_sound_ || seccomp_export_bpf(rules_.get(), program.get()) != 0) {
    return fail(Fault::internal, "libseccomp cannot make a filter");
  }
  ::lseek(program.get(), 0, SEEK_SET);
  return program.read_all(kMiB);
}

}  // namespace unclone::jail
