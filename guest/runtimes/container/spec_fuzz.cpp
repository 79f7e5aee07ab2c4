// Any bytes as a container's configuration. An insertion must lie within them.
#include <cstdlib>

#include "container/spec.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace spec = unclone::runtimes::spec;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  for (const spec::Insertion& found : {spec::plan_variable(text), spec::plan_mounts(text),
                                       spec::plan_trust(text, spec::kTrustEntries[0])}) {
    if (found.place && (found.place < text.data() || found.place >= text.data() + size))
      std::abort();
  }
  return 0;
}
