// The key from which the kernel derives TCP Fast Open cookies.
#include "renew/open_file.h"
#include "renew/step.h"

namespace unclone::renew {
namespace {

Result<Action> prepare_fast_open_key(const Census& /*census*/) {
  const OpenFile key = TRY(OpenFile::open("/proc/sys/net/ipv4/tcp_fastopen_key"));
  return [key](const Renewal& renewal) { return key.replace(renewal.fast_open_key->reveal()); };
}

}  // namespace

const Step kFastOpenKey{"fast_open_key", carries<&Renewal::fast_open_key>, prepare_fast_open_key};

}  // namespace unclone::renew
