// What the kernel says of a process, in which the process or its parent chose the names.
#include <algorithm>
#include <cstdlib>

#include "base/text/kernel_tables.h"
#include "jail/membership.h"

namespace unclone::jail {
namespace {

void check_figures(const std::string& text) {
  if (process_state("7 (" + text + ") S 1 7") != 'S') std::abort();
  std::ignore = process_state(text);
  if (number_after("Uid:\t7\t8\n" + text, "Uid:") != 7) std::abort();
  if (numbers_after("cpu " + text, "cpu", 16).size() > (text.size() + 1) / 2) std::abort();
}

/// A cgroup that is found lies in its mount.
void check_membership(const std::string& text) {
  const std::string before = text.substr(0, text.find('|'));
  const std::string after = text.substr(std::min(before.size() + 1, text.size()));
  for (const char* controller : {"", "cpu"}) {
    for (const std::string& groups : {before, "0::/" + before, "3:cpu:/" + before}) {
      for (const std::string& mounts : {after, "1 1 0:1 /" + after + " /m rw - cgroup2 none rw",
                                        "1 1 0:1 / /" + after + " rw - cgroup none rw,cpu"}) {
        const std::optional<Membership> found = membership_in(groups, mounts, controller);
        if (!found) continue;
        const std::string& top = found->top.native();
        if (!found->own.native().starts_with(top) ||
            std::ranges::count(Path(found->own.native().substr(top.size())), "..") != 0) {
          std::abort();
        }
      }
    }
  }
}

}  // namespace
}  // namespace unclone::jail

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const std::string text(data, size);
  unclone::jail::check_figures(text);
  unclone::jail::check_membership(text);
  return 0;
}
