#include "templates/layer_build.h"

#include "image/disk.h"
#include "sandbox/boot.h"
#include "sandbox/renewal.h"
#include "templates/build_steps.h"
#include "templates/layer_check.h"

namespace unclone::templates {
namespace {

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
    warn_of_short_secrets(searched, options);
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
      return check_layer(file, vms.settings, searched, options);
    }));
    if (!top_layer.empty()) cache.let_go(top_layer);
    top_layer = std::move(saved);
    return {};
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
