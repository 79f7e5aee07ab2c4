#include "renew/hostname.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "renew/open_file.h"
#include "renew/step.h"

namespace unclone::renew {
namespace {

constexpr std::string_view kOwnLineEnd = " # renewed by unclone\n";

Result<Action> prepare_hostname(const Census& /*census*/) {
  const OpenFile name_file = TRY(OpenFile::open_in_memory("/etc/hostname"));
  const OpenFile hosts_file = TRY(OpenFile::open(kHostsFile));
  const std::string other_hosts = TRY(read_other_hosts());
  return [=](const Renewal& renewal) -> Result<void> {
    const std::string& name = renewal.identity->hostname;
    if (::sethostname(name.data(), name.size()) != 0) return fail_errno("set the host name");
    TRY(name_file.replace(name + '\n'));
    return hosts_file.replace("127.0.1.1\t" + name + std::string(kOwnLineEnd) + other_hosts);
  };
}

}  // namespace

Result<std::string> read_other_hosts() {
  std::string hosts =
      TRY(TRY(Fd::open(kHostsFile, O_RDONLY | O_NONBLOCK)).read_all(kSmallFileLimit));
  for (std::size_t end = 0; (end = hosts.find(kOwnLineEnd)) != std::string::npos;) {
    const std::size_t start = hosts.rfind('\n', end) + 1;
    hosts.erase(start, end + kOwnLineEnd.size() - start);
  }
  return hosts;
}

const Step kHostname{"hostname", carries<&Renewal::identity>, prepare_hostname};

}  // namespace unclone::renew
