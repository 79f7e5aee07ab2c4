#include "agent/scrub.h"

#include <fnmatch.h>
#include <unistd.h>

#include "agent/files/plain_file.h"
#include "agent/flush.h"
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
  TRY(flush_disk());
  ::sync();
  return {};
}

}  // namespace unclone::agent
