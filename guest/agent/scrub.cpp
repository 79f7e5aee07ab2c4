#include "agent/scrub.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/file.h"
#include "renew/hostname.h"
#include "wire/lifecycle.h"

namespace unclone::agent {

Result<void> scrub_disk() {
  for (const Path pattern : wire::kPerMachineFiles) {
    const Path folder = pattern.parent_path();
    if (!path_exists(folder)) continue;
    for (const std::string& name : TRY(list_folder(folder))) {
      if (::fnmatch(pattern.filename().c_str(), name.c_str(), 0) != 0) continue;
      TRY(remove_tree(folder / name));
    }
  }
  TRY(write_file(renew::kHostsFile, TRY(renew::read_other_hosts())));
  if (::syncfs(TRY(Fd::open("/", O_RDONLY)).get()) != 0) return fail_errno("flush the disk");
  ::sync();
  return {};
}

}  // namespace unclone::agent
