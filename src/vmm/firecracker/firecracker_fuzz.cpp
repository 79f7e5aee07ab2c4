// What a Firecracker, or the guest behind it, may say.
#include "vmm/firecracker/exchange.h"
#include "vmm/firecracker/version.h"
#include "vmm/firecracker/vsock_line.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  namespace firecracker = unclone::vmm::firecracker;
  const std::string text(data, size);
  for (const std::string& received : {text, "OK 1\n" + text}) {
    const auto start = firecracker::check_greeting(received, {3, 1024});
    if (!start && start.error().message.find('\033') != std::string::npos) std::abort();
    const std::size_t end = start.value_or(std::nullopt).value_or(0);
    if (end != 0 && !received.substr(0, end).ends_with("\n3:1024\n")) std::abort();
  }
  std::ignore = firecracker::find_version(text, "v");
  std::ignore = firecracker::text_in(text, "a");
  return 0;
}
