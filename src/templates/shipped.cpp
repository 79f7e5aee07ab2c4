#include "templates/shipped.h"

#include "base/digest.h"
#include "image/base_root.h"
#include "image/docker_template.h"
#include "image/interpreter.h"
#include "image/runtimes_template.h"
#include "wire/codec.h"

namespace unclone::templates {
namespace {

using catalog::Template;

/// In a fleet, a shipped template is not built anew while a node of its edition is left.
bool is_current(const snapshots::Repository& repository, const Template& built,
                const std::string& own_edition) {
  const std::string& edition = built.content.edition;
  return (edition == own_edition || repository.coordinator.has_edition(edition)) &&
         std::ranges::all_of(built.content.layers,
                             std::bind_front(&snapshots::LayerStore::has, &repository.layers));
}

std::string base_edition() {
  return image::base_root_name() + '-';
}

bool is_current_base(const snapshots::Repository& repository, const Template& built) {
  return is_current(repository, built, base_edition());
}

std::span<const image::ShippedTemplate> templates_over_base() {
  static const std::array kTemplates = {image::interpreter_template(), image::runtimes_template(),
                                        image::docker_template()};
  return kTemplates;
}

std::string edition_of(const image::ShippedTemplate& shipped) {
  Digest digest;
  digest.add_field(image::base_root_name());
  for (const image::ShippedLayer& layer : shipped.layers) digest.add_field(layer.name);
  return fmt::format("{}-{:.12}-", shipped.recipe.name,
                     digest.add_field(wire::encode(shipped.recipe)).finish());
}

/// A template that someone has built under its name takes its place.
bool serves_as(const snapshots::Repository& repository, const Template& built,
               const image::ShippedTemplate& shipped) {
  return !built.is_shipped() || is_current(repository, built, edition_of(shipped));
}

}  // namespace

Result<Template> get_base(snapshots::Repository& repository, vm::Factory& vms) {
  const image::Recipe recipe = image::base_recipe();
  std::optional<Template> known =
      TRY(catalog::find_template(*repository.database, catalog::kOwner, recipe.name));
  if (known && is_current_base(repository, *known)) return *std::move(known);
  const snapshots::Lock guard =
      TRY(repository.coordinator.lock("template " + recipe.name, 2h, Sharing::exclusive));
  known = TRY(catalog::find_template(*repository.database, catalog::kOwner, recipe.name));
  if (known && is_current_base(repository, *known)) return *std::move(known);
  TRY(vms.vmm.get());  // A missing VMM should be heard of before a long download.
  const image::BaseRoot root = TRY(image::get_base_root(vms.cache, vms.progress));
  const snapshots::Lock hold = TRY(repository.sweep_lock.hold_off());
  TRY(repository.layers.local.add(root.image, root.digest,
                                  TRY(repository.settings.make_work_folder())));
  Template base{catalog::kOwner,
                base_edition() + root.digest,
                wall_clock_ms(),
                {.recipe = recipe, .layers = {root.digest}, .maker = catalog::Maker::program}};
  base.content.edition = base_edition();
  if (known) base.pool = known->pool;
  TRY(repository.layers.share(base.content.layers));
  TRY(catalog::put_template(*repository.database, base));
  return base;
}

const image::ShippedTemplate* find_shipped(std::string_view name) {
  for (const image::ShippedTemplate& shipped : templates_over_base()) {
    if (shipped.recipe.name == name) return &shipped;
  }
  return nullptr;
}

Result<Template> get_shipped(snapshots::Repository& repository, vm::Factory& vms,
                             const std::string& tenant, const image::ShippedTemplate& shipped) {
  const image::Recipe& recipe = shipped.recipe;
  std::optional<Template> known =
      TRY(catalog::find_template(*repository.database, tenant, recipe.name));
  if (known && serves_as(repository, *known, shipped)) return *std::move(known);
  const snapshots::Lock guard =
      TRY(repository.coordinator.lock("template " + recipe.name, 2h, Sharing::exclusive));
  known = TRY(catalog::find_template(*repository.database, tenant, recipe.name));
  if (known && serves_as(repository, *known, shipped)) return *std::move(known);
  std::vector digests = {TRY(get_base(repository, vms)).content.layers.at(0)};
  std::vector<image::BuiltLayer> layers;
  layers.reserve(shipped.layers.size());
  for (const image::ShippedLayer& layer : shipped.layers) {
    layers.push_back(TRY(about("cannot build the image of " + recipe.name,
                               image::get_layer(vms.cache, layer, vms.progress))));
  }
  const snapshots::Lock hold = TRY(repository.sweep_lock.hold_off());
  Digest build;
  build.add_field(digests.front());
  for (const image::BuiltLayer& layer : layers) {
    TRY(repository.layers.local.add(layer.image, layer.digest,
                                    TRY(repository.settings.make_work_folder())));
    digests.push_back(layer.digest);
    build.add(layer.digest);
  }
  Template built{catalog::kOwner,
                 edition_of(shipped) + build.finish(),
                 wall_clock_ms(),
                 {.recipe = recipe, .layers = digests, .maker = catalog::Maker::program}};
  built.content.edition = edition_of(shipped);
  TRY(repository.layers.share(built.content.layers));
  TRY(repository.database->transact([&]() -> Result<void> {
    known = TRY(catalog::find_template(*repository.database, catalog::kOwner, recipe.name));
    if (known && !known->is_shipped()) {
      return fail(Fault::not_found, "the host's owner has replaced template {} with a private one",
                  recipe.name);
    }
    if (known) built.pool = known->pool;
    return catalog::put_template(*repository.database, built);
  }));
  return built;
}

Result<void> discard_damaged_shipped_layers(const image::Cache& cache) {
  for (const image::ShippedTemplate& shipped : templates_over_base()) {
    for (const image::ShippedLayer& layer : shipped.layers)
      TRY(image::discard_damaged_layer(cache, layer));
  }
  return {};
}

std::vector<std::string> shipped_editions() {
  std::vector editions = {base_edition()};
  std::ranges::transform(templates_over_base(), std::back_inserter(editions), edition_of);
  return editions;
}

Result<bool> awaits_first_build(const snapshots::Repository& repository, const std::string& tenant,
                                const std::string& reference) {
  const std::string name = without_default_tag(reference);
  const bool is_base = name == image::kBaseTemplate;
  const image::ShippedTemplate* const shipped = find_shipped(name);
  if (!is_base && !shipped) return false;
  const std::optional<Template> known =
      TRY(catalog::find_template(*repository.database, is_base ? catalog::kOwner : tenant, name));
  return !known ||
         !(shipped ? serves_as(repository, *known, *shipped) : is_current_base(repository, *known));
}

}  // namespace unclone::templates
