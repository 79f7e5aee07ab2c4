#include "base/io/file.h"
#include "bench/parts.h"
#include "bench/rig.h"
#include "image/builder_image.h"
#include "image/context/recipe_request.h"
#include "jail/needs.h"
#include "templates/templates.h"

namespace unclone::bench {
namespace {

constexpr std::string_view kSampleDockerfile = R"(FROM scratch AS compiled
COPY . /
WORKDIR /out
RUN for number in {1..1000}; do printf '%8192s' $number >$number; done

FROM scratch
COPY . /
COPY --from=compiled /out /srv
ENV GREETING=hello
RUN echo $GREETING >/srv/greeting
)";

/// It needs no registry, as its only program is the host's bash.
Result<void> write_sample(const Path& folder) {
  const auto copy = [&](const Path& from, const Path& to) -> Result<void> {
    TRY(make_folders((folder / to).parent_path(), 0755));
    return write_file(folder / to, TRY(read_file(from, 64 * kMiB)), 0755);
  };
  TRY(copy("/bin/bash", "bin/sh"));
  for (const Path& file : TRY(jail::files_of_program("/bin/bash")))
    TRY(copy(file, file.relative_path()));
  return write_file(folder / "Dockerfile", kSampleDockerfile);
}

}  // namespace

Result<void> measure_build(const Plan& plan, const std::string& dockerfile) {
  const WorkFolder sample = TRY(plan.repository.settings.make_work_folder());
  TRY(write_sample(sample.path()));
  const image::Recipe recipe = TRY(image::make_recipe(
      {.dockerfile = dockerfile.empty() ? sample.path().native() : dockerfile, .name = "bench"}));
  // What is done once for a host is no part of a build.
  TRY(image::get_layer(plan.vms.cache, image::builder_layer(), plan.vms.progress));
  for (std::size_t round = 0; round < (plan.rounds + 9) / 10; ++round) {
    const WorkFolder home = TRY(plan.repository.settings.make_work_folder());
    const config::Settings settings = own_settings(plan, home);
    for (const char* const figure : {"first_build", "unchanged_build"}) {
      // As the command line does it, with nothing left in memory from the build before.
      const auto build = [&]() -> Result<catalog::Template> {
        const auto host = TRY(daemon::Host::open(settings, plan.vms.progress));
        return templates::build_template(host->repository, host->vms, catalog::kOwner, recipe);
      };
      plan.report.record(figure, TRY(timed(build)));
    }
  }
  plan.report.compare("unchanged_build_vs_first", "unchanged_build", "first_build", 0.1);
  return {};
}

}  // namespace unclone::bench
