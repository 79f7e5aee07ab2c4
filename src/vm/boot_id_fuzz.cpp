// What a guest says of its boot ID, and of where its kernel keeps it.
#include "base/text/units.h"
#include "vm/boot_id.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const std::string input(data, size);
  if (const auto id = unclone::vm::parse_uuid(input); id && id->size() != 16) std::abort();
  const auto bss = unclone::vm::parse_kernel_bss(input + " : Kernel bss");
  if (bss && (bss->length == 0 || bss->length > unclone::kGiB)) std::abort();
  return 0;
}
