#include "renew/hostname.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/io/file.h"
#include "renew/open_file.h"
#include "renew/step.h"

namespace unclone::renew {
namespace {

constexpr std::string_view kOwnLineEnd = " # renewed by unclone\n";

struct HostsFile {
  OpenFile file;
  std::string other_lines;
};

/// Empty if the file has no line of the agent's and the disk has no room for one. That costs the
/// look-up of the host's own name, and leaves nothing shared.
Result<std::optional<HostsFile>> open_hosts() {
  constexpr off_t kLongestLine = 128;
  const Result<OpenFile> file = OpenFile::open(kHostsFile);
  if (!file && file.error().fault == Fault::no_space) return std::nullopt;
  if (!file) return Failure(file.error());
  const std::string hosts =
      TRY(TRY(Fd::open(kHostsFile, O_RDONLY | O_NONBLOCK)).read_all(kSmallFileLimit));
  std::string others = without_own_line(hosts);
  if (others.size() == hosts.size() &&
      ::fallocate(file->fd().get(), FALLOC_FL_KEEP_SIZE, 0, std::ssize(hosts) + kLongestLine) !=
          0 &&
      errno == ENOSPC) {
    return std::nullopt;
  }
  return HostsFile{*file, std::move(others)};
}

Result<Action> prepare_hostname(const Census& /*census*/) {
  const OpenFile name_file = TRY(OpenFile::open_in_memory("/etc/hostname"));
  const std::optional<HostsFile> hosts = TRY(open_hosts());
  return [=](const Renewal& renewal) -> Result<void> {
    const std::string& name = renewal.identity->hostname;
    if (::sethostname(name.data(), name.size()) != 0) return fail_errno("set the host name");
    TRY(name_file.replace(*renewal.identity, name + '\n'));
    if (!hosts) return {};
    return hosts->file.replace("127.0.1.1\t" + name + std::string(kOwnLineEnd) +
                               hosts->other_lines);
  };
}

}  // namespace

std::string without_own_line(std::string hosts) {
  for (std::size_t end = 0; (end = hosts.find(kOwnLineEnd)) != std::string::npos;) {
    const std::size_t start = hosts.rfind('\n', end) + 1;
    hosts.erase(start, end + kOwnLineEnd.size() - start);
  }
  return hosts;
}

const Step kHostname{"hostname", carries<&Renewal::identity>, prepare_hostname};

}  // namespace unclone::renew
