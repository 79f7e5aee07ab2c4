#include "base/process/starting_over.h"

#include <linux/close_range.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/io/file.h"

namespace unclone {

Result<void> start_over(const Path& folder) {
  std::string line = TRY(read_file("/proc/self/cmdline"));
  std::vector<char*> arguments;
  for (std::size_t at = 0; at < line.size(); at = line.find('\0', at) + 1)
    arguments.push_back(&line[at]);
  arguments.push_back(nullptr);
  // The new program would not know of the children that have ended.
  while (::waitpid(-1, nullptr, WNOHANG) > 0) {
  }
  std::ignore = ::chdir(folder.c_str());
  ::close_range(3, ~0U, CLOSE_RANGE_CLOEXEC);
  ::execv("/proc/self/exe", arguments.data());
  return fail_errno("start the program again");
}

}  // namespace unclone
