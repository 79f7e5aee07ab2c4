// A Dockerfile may be a tenant's. So may its .dockerignore, and what its steps print.
#include <cstdlib>

#include "image/context/dockerignore.h"
#include "templates/dockerfile/build_log.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace unclone;                // NOLINT(*-using-namespace)
  using namespace templates::dockerfile;  // NOLINT(*-using-namespace)
  const std::string text(data, data + size);
  if (const auto patterns = image::Dockerignore::parse(text, "file")) {
    patterns->excludes("some/file.txt");
    patterns->may_include_below("some");
  }
  const Sources sources{[](const std::string& /*name*/) { return Sources::Image{"0"}; },
                        [](const Path& /*path*/) { return std::string(); }};
  const auto plan_of = [&](const File& file) { return make_plan(file, {}, sources); };
  for (const std::string start : {"", "FROM a\nRUN ", "FROM a\nCOPY ", "ARG A="}) {
    const Result<Plan> plan = parse(start + text).and_then(plan_of);
    if (!plan) continue;
    if (plan->stages.empty()) std::abort();
    const Progress silent = [](Tell /*kind*/, std::string_view /*text*/) {};
    BuildLog(*plan, silent).take(text);
  }
  return 0;
}
