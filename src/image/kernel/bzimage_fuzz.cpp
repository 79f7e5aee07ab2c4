// The headers of a kernel that an operator names.
#include "image/kernel/bzimage.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const std::string_view input(data, size);
  unclone::best_effort(unclone::image::check_elf_kernel(input));
  unclone::best_effort(unclone::image::find_payload(input));

  // A short input becomes the fields that matter, in a file that is long enough for them to fit.
  std::string file(4096, '\1');
  file.replace(0x202, 4, "HdrS");
  std::string_view rest = input;
  for (const auto& [at, length] : {std::pair(0x248, 8), {0x1f1, 1}, {0x206, 2}, {1024, 3072}}) {
    rest.remove_prefix(rest.copy(&file[at], length));
  }
  const auto payload = unclone::image::find_payload(file);
  if (!payload) return 0;
  const std::string_view found = payload->compressed;
  if (found.empty() || found.data() + found.size() > file.data() + file.size()) std::abort();
  return 0;
}
