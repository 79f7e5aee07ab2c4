#include "renew/census.h"

#include "base/file.h"
#include "base/text.h"

namespace unclone::renew {

Result<Census> take_census() {
  Census census;
  for (const std::string& name : TRY(list_folder("/proc"))) {
    const std::optional<pid_t> pid = parse_number<pid_t>(name);
    if (!pid || *pid == 1) continue;
    // Kernel threads and zombies run no program.
    std::error_code none;
    Path program = std::filesystem::read_symlink("/proc/" + name + "/exe", none);
    if (!none) census.push_back({*pid, std::move(program)});
  }
  return census;
}

}  // namespace unclone::renew
