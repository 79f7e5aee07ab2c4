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

class LayerBuild {
 public:
  LayerBuild(snapshots::LayerStore& layers, vm::Factory& vms,
             const catalog::TemplateContent& content, const BuildOptions& options,
             const BuildCache& cache, std::vector<BuildStep> steps)
      : layers_(&layers),
        vms_(&vms),
        content_(&content),
        options_(&options),
        cache_(&cache),
        steps_(std::move(steps)) {}

  Result<std::string> run() {
    if (options_->use_cache) TRY(skip_cached());
    if (done_ == steps_.size()) return layer_;
    TRY(check_secrets());
    // They were made from an earlier run of a step that now runs again.
    for (const BuildStep& step : std::span(steps_).subspan(done_)) TRY(cache_->forget(step.key));
    vm::Guest guest = TRY(start());
    const std::stop_callback on_stop(options_->stop,
                                     [&] { guest.channel->close(BuildOptions::called_off()); });
    for (;;) {
      const BuildStep& step = steps_.at(done_);
      TRY(guest.explain(
          about(step.name, step.run(guest).and_then([&] { return save(guest, step); }))));
      if (++done_ == steps_.size()) return layer_;
      // The scrub took the guest's identity. The next step finds it as it would after a boot.
      TRY(guest.vm->resume());
      TRY(guest.explain(sandbox::renew(guest, sandbox::RenewalScope::fresh(), vm::kCallTimeout)));
    }
  }

 private:
  Result<void> skip_cached() {
    for (done_ = steps_.size(); done_ > 0; --done_) {
      layer_ = TRY(cache_->find(steps_[done_ - 1].key)).value_or("");
      if (!layer_.empty()) break;
    }
    for (const BuildStep& step : std::span(steps_).first(done_)) {
      TRY(cache_->has(step.key));  // A later change may go back to it.
      options_->progress(Tell::step, "cached: " + step.name);
    }
    return {};
  }

  Result<void> check_secrets() {
    for (std::size_t index = 0; index < steps_.size(); ++index) {
      for (const std::string& name : steps_[index].secrets) {
        if (options_->secrets.contains(name)) {
          searched_.insert(name);
        } else if (index >= done_) {
          return fail(Fault::invalid, "{0} needs the secret '{1}'; build with --secret {1}=@FILE",
                      steps_[index].name, name);
        }
      }
    }
    for (const std::string& name : searched_) {
      if (scan::is_searchable(options_->secrets.at(name).reveal())) continue;
      options_->progress(
          Tell::step,
          fmt::format("warning: the secret '{}' is too short to search the layer for", name));
    }
    return {};
  }

  Result<vm::Guest> start() const {
    TRY(options_->check_wanted());
    options_->progress(Tell::step, "booting the build's VM");
    return sandbox::boot(*vms_, *content_,
                         layer_.empty() ? Path() : TRY(layers_->local.verified(layer_)));
  }

  /// Leaves the guest paused, with no process and no secret of the step.
  Result<void> save(const vm::Guest& guest, const BuildStep& step) {
    TRY(guest.call(wire::Scrub{}, kLongestFlush));
    if (!step.secrets.empty()) TRY(guest.call(wire::PlaceSecrets{}));
    TRY(guest.vm->pause());
    std::string saved = TRY(cache_->add(step.key, [&](const Path& file) -> Result<void> {
      TRY(image::make_layer(guest.folder / vmm::kDiskFile, file, vms_->settings.confinement));
      return inspect(TRY(scan::Image::map(TRY(Fd::open(file, O_RDONLY)))));
    }));
    if (!layer_.empty()) cache_->let_go(layer_);
    layer_ = std::move(saved);
    return {};
  }

  Result<void> inspect(const scan::Image& layer) const {
    if (const std::uint64_t most = vms_->settings.max_image_size; layer.data_size() > most) {
      return fail(Fault::too_large, "the build has written more than max_image_size, which is {}",
                  format_size(most));
    }
    const std::vector<std::string> names(searched_.begin(), searched_.end());
    std::vector<std::string_view> values;
    values.reserve(names.size());
    for (const std::string& name : names) values.push_back(options_->secrets.at(name).reveal());
    const std::vector<scan::Hit> hits = TRY(scan::find_issued(layer, values));
    if (hits.empty()) return {};
    return fail(Fault::failed,
                "it left the secret '{}' on the disk, where every clone would have it",
                names.at(hits.front().secret));
  }

  snapshots::LayerStore* layers_;
  vm::Factory* vms_;
  const catalog::TemplateContent* content_;
  const BuildOptions* options_;
  const BuildCache* cache_;
  std::vector<BuildStep> steps_;
  /// How many of the steps are in `layer_`.
  std::size_t done_ = 0;
  std::string layer_;
  std::set<std::string> searched_;
};

}  // namespace

Result<std::string> build_layer(snapshots::LayerStore& layers, vm::Factory& vms,
                                const catalog::TemplateContent& content,
                                const BuildOptions& options, const BuildCache& cache) {
  return LayerBuild(layers, vms, content, options, cache, TRY(plan_steps(vms, content, options)))
      .run();
}

}  // namespace unclone::templates
