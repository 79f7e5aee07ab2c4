#include "agent/scrub.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#include "agent/files/plain_file.h"
#include "base/io/fd.h"
#include "base/io/file.h"
#include "renew/hostname.h"
#include "wire/lifecycle.h"

namespace unclone::agent {

Result<void> remove_per_machine_files() {
  for (const Path pattern : wire::kPerMachineFiles) {
    const Path folder = pattern.parent_path();
    if (std::error_code ignored; !std::filesystem::is_directory(folder, ignored)) continue;
    for (const std::string& name : TRY(list_folder(folder))) {
      if (::fnmatch(pattern.filename().c_str(), name.c_str(), 0) != 0) continue;
      TRY(remove_tree(folder / name));
    }
  }
  return {};
}

Result<void> scrub_disk() {
  TRY(remove_per_machine_files());
  TRY(put_plain_file(renew::kHostsFile,
                     renew::without_own_line(read_plain_file(renew::kHostsFile))));
  if (::syncfs(TRY(Fd::open("/", O_RDONLY)).get()) != 0) return fail_errno("flush the disk");
  ::sync();
  return {};
}

}  // namespace unclone::agent
