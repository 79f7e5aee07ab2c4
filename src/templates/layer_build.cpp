#include "templates/layer_build.h"

#include <fcntl.h>

#include <set>

#include "image/disk.h"
#include "sandbox/boot.h"
#include "sandbox/renewal.h"
#include "scan/issued/issued.h"
#include "templates/build_steps.h"

namespace unclone::templates {
namespace {

constexpr Milliseconds kLongestFlush = 30min;

struct LayerBuild {
  Result<std::string> run() {
    if (options.use_cache) TRY(skip_cached());
    if (done == steps.size()) return top_layer;
    TRY(check_secrets());
    // They were made from an earlier run of a step that now runs again.
    for (const BuildStep& step : std::span(steps).subspan(done)) TRY(cache.forget(step.key));
    vm::Guest guest = TRY(start());
    const std::stop_callback on_stop(options.stop,
                                     [&] { guest.channel->close(BuildOptions::called_off()); });
    for (;;) {
      const BuildStep& step = steps.at(done);
      if (options.script != nullptr) options.script->reach(done);
      TRY(guest.explain(
          about(step.name, step.run(guest).and_then([&] { return save(guest, step); }))));
      if (++done == steps.size()) return top_layer;
      // The scrub took the guest's identity. The next step finds it as it would after a boot.
      TRY(guest.vm->resume());
      TRY(guest.explain(sandbox::renew(guest, sandbox::RenewalScope::fresh(), vm::kCallTimeout)));
    }
  }

  Result<void> skip_cached() {
    done = steps.size();
    if (options.script != nullptr) done = std::min(done, options.script->reusable_steps());
    for (; done > 0; --done) {
      top_layer = TRY(cache.find(steps[done - 1].key)).value_or("");
      if (!top_layer.empty()) break;
    }
    for (const BuildStep& step : std::span(steps).first(done)) {
      TRY(cache.has(step.key));  // A later change may go back to it.
      options.progress(Tell::step, "cached: " + step.name);
    }
    return {};
  }

  Result<void> check_secrets() {
    for (std::size_t index = 0; index < steps.size(); ++index) {
      for (const std::string& name : steps[index].secrets) {
        if (options.secrets.contains(name)) {
          searched.insert(name);
        } else if (index >= done) {
          return fail(Fault::invalid, "{0} needs the secret '{1}'; build with --secret {1}=@FILE",
                      steps[index].name, name);
        }
      }
    }
    for (const std::string& name : searched) {
      if (scan::is_searchable(options.secrets.at(name).reveal())) continue;
      options.progress(Tell::warning,
                       fmt::format("the secret '{}' is too short to search the layer for", name));
    }
    return {};
  }

  Result<vm::Guest> start() const {
    TRY(options.check_wanted());
    options.progress(Tell::step, "booting the build's VM");
    return sandbox::boot(vms, content,
                         top_layer.empty() ? Path() : TRY(layers.local.verified(top_layer)));
  }

  /// Leaves the guest paused, with no process and no secret of the step.
  Result<void> save(const vm::Guest& guest, const BuildStep& step) {
    TRY(guest.call(wire::Scrub{}, kLongestFlush));
    if (!step.secrets.empty()) TRY(guest.call(wire::PlaceSecrets{}));
    TRY(guest.vm->pause());
    std::string saved = TRY(cache.add(step.key, [&](const Path& file) -> Result<void> {
      TRY(image::make_layer(guest.folder / disk::kDiskFile, file, vms.settings.confinement));
      return inspect(TRY(scan::Image::map(TRY(Fd::open(file, O_RDONLY)))));
    }));
    if (!top_layer.empty()) cache.let_go(top_layer);
    top_layer = std::move(saved);
    return {};
  }

  Result<void> inspect(const scan::Image& layer) const {
    if (const std::uint64_t most = vms.settings.max_image_size; layer.data_size() > most) {
      return fail(Fault::too_large, "the build has written more than max_image_size, which is {}",
                  format_size(most));
    }
    const std::vector<std::string> names(searched.begin(), searched.end());
    std::vector<std::string_view> values;
    values.reserve(names.size());
    for (const std::string& name : names) values.push_back(options.secrets.at(name).reveal());
    const std::vector<scan::Hit> hits = TRY(scan::find_issued(layer, values));
    if (hits.empty()) return {};
    return fail(Fault::failed,
                "it left the secret '{}' on the disk, where every clone would have it",
                names.at(hits.front().secret));
  }

  snapshots::LayerStore& layers;
  vm::Factory& vms;
  const catalog::TemplateContent& content;
  const BuildOptions& options;
  const BuildCache& cache;
  const std::vector<BuildStep> steps;
  /// How many of the steps are in `top_layer`.
  std::size_t done = 0;
  std::string top_layer;
  std::set<std::string> searched;
};

}  // namespace

Result<std::string> build_layer(snapshots::LayerStore& layers, vm::Factory& vms,
                                const catalog::TemplateContent& content,
                                const BuildOptions& options, const BuildCache& cache) {
  return LayerBuild{layers, vms, content, options, cache, TRY(plan_steps(vms, content, options))}
      .run();
}

}  // namespace unclone::templates
