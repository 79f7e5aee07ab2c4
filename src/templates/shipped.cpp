#include "templates/shipped.h"

#include "base/digest.h"
#include "image/base_root.h"
#include "image/interpreter.h"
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

std::string interpreter_edition() {
  return fmt::format("{}-{:.12}-", image::kInterpreterTemplate,
                     Digest()
                         .add_field(image::base_root_name())
                         .add_field(image::interpreter_layer_name())
                         .add_field(wire::encode(image::interpreter_recipe()))
                         .finish());
}

/// A template that someone has built under its name takes its place.
bool serves_as_interpreter(const snapshots::Repository& repository, const Template& built) {
  return !built.is_shipped() || is_current(repository, built, interpreter_edition());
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

Result<Template> get_interpreter(snapshots::Repository& repository, vm::Factory& vms,
                                 const std::string& tenant) {
  const image::Recipe recipe = image::interpreter_recipe();
  std::optional<Template> known =
      TRY(catalog::find_template(*repository.database, tenant, recipe.name));
  if (known && serves_as_interpreter(repository, *known)) return *std::move(known);
  const snapshots::Lock guard =
      TRY(repository.coordinator.lock("template " + recipe.name, 2h, Sharing::exclusive));
  known = TRY(catalog::find_template(*repository.database, tenant, recipe.name));
  if (known && serves_as_interpreter(repository, *known)) return *std::move(known);
  const std::string root = TRY(get_base(repository, vms)).content.layers.at(0);
  const image::InterpreterLayer layer = TRY(image::get_interpreter_layer(vms.cache, vms.progress));
  const snapshots::Lock hold = TRY(repository.sweep_lock.hold_off());
  TRY(repository.layers.local.add(layer.image, layer.digest,
                                  TRY(repository.settings.make_work_folder())));
  Template built{
      catalog::kOwner,
      interpreter_edition() + Digest().add_field(root).add(layer.digest).finish(),
      wall_clock_ms(),
      {.recipe = recipe, .layers = {root, layer.digest}, .maker = catalog::Maker::program}};
  built.content.edition = interpreter_edition();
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

std::vector<std::string> shipped_editions() {
  return {base_edition(), interpreter_edition()};
}

Result<bool> awaits_first_build(const snapshots::Repository& repository, const std::string& tenant,
                                const std::string& name) {
  const bool is_base = name == image::kBaseTemplate;
  if (!is_base && name != image::kInterpreterTemplate) return false;
  const std::optional<Template> known =
      TRY(catalog::find_template(*repository.database, is_base ? catalog::kOwner : tenant, name));
  return !known || !(is_base ? is_current_base(repository, *known)
                             : serves_as_interpreter(repository, *known));
}

}  // namespace unclone::templates
