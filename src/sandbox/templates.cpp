#include "sandbox/templates.h"

#include "base/digest.h"
#include "base/environment.h"
#include "image/base_root.h"
#include "image/interpreter.h"
#include "sandbox/bakes.h"
#include "sandbox/coverage.h"
#include "sandbox/layer_build.h"
#include "sandbox/layers.h"
#include "sandbox/secret_mask.h"
#include "sandbox/sweep.h"
#include "scan/issued.h"
#include "wire/codec.h"

namespace unclone::sandbox {
namespace {

using catalog::SnapshotRecord;
using catalog::Template;
using catalog::TemplateContent;

constexpr std::size_t kMostLayers = 16;
/// A build from a user's recipe is named by that many random bytes.
constexpr std::size_t kBuildBytes = 8;

/// In a fleet, a shipped template is not built anew while a node of its edition is left.
bool is_current(const Host& host, const Template& built, const std::string& own_edition) {
  const auto is_its = [&](const std::string& edition) { return built.build.starts_with(edition); };
  return (is_its(own_edition) || (host.fleet && host.fleet->has_edition(is_its))) &&
         std::ranges::all_of(built.content.layers, std::bind_front(has_layer, std::cref(host)));
}

bool is_current_base(const Host& host, const Template& built) {
  return is_current(host, built, image::base_root_name());
}

Result<Template> get_base(Host& host) {
  const image::Recipe recipe = image::base_recipe();
  std::optional<Template> known =
      TRY(catalog::find_template(*host.database, catalog::kOwner, recipe.name));
  if (known && is_current_base(host, *known)) return *std::move(known);
  const Lock turn = TRY(host.lock_fleet("template " + recipe.name, 2h));
  known = TRY(catalog::find_template(*host.database, catalog::kOwner, recipe.name));
  if (known && is_current_base(host, *known)) return *std::move(known);
  TRY(host.vmm.get());  // A missing VMM should be heard of before a long download.
  const image::BaseRoot root = TRY(image::get_base_root(host.cache, host.progress));
  const Lock hold = TRY(hold_off_sweeps(host));
  TRY(host.layers.add(root.image, root.digest, TRY(host.make_work_folder())));
  Template base{catalog::kOwner,
                image::base_root_name() + '-' + root.digest,
                wall_clock_ms(),
                {recipe, {root.digest}}};
  if (known) base.pool = known->pool;
  TRY(share_layers(host, base.content.layers));
  TRY(catalog::put_template(*host.database, base));
  return base;
}

bool is_shipped_interpreter(const Template& built) {
  return built.build.starts_with(image::kInterpreterTemplate);
}

/// How the names of this program's builds of it begin.
std::string interpreter_edition() {
  return fmt::format("{}-{:.12}-", image::kInterpreterTemplate,
                     Digest()
                         .add_field(image::base_root_name())
                         .add_field(image::interpreter_layer_name())
                         .add_field(wire::encode(image::interpreter_recipe()))
                         .finish());
}

/// A template that someone has built under its name takes its place.
bool serves_as_interpreter(const Host& host, const Template& built) {
  return !is_shipped_interpreter(built) || is_current(host, built, interpreter_edition());
}

Result<Template> get_interpreter(Host& host, const std::string& tenant) {
  const image::Recipe recipe = image::interpreter_recipe();
  std::optional<Template> known = TRY(catalog::find_template(*host.database, tenant, recipe.name));
  if (known && serves_as_interpreter(host, *known)) return *std::move(known);
  const Lock turn = TRY(host.lock_fleet("template " + recipe.name, 2h));
  known = TRY(catalog::find_template(*host.database, tenant, recipe.name));
  if (known && serves_as_interpreter(host, *known)) return *std::move(known);
  const std::string root = TRY(get_base(host)).content.layers.at(0);
  const image::InterpreterLayer layer =
      TRY(image::get_interpreter_layer(host.cache, host.progress));
  const Lock hold = TRY(hold_off_sweeps(host));
  TRY(host.layers.add(layer.image, layer.digest, TRY(host.make_work_folder())));
  Template built{catalog::kOwner,
                 interpreter_edition() + Digest().add_field(root).add(layer.digest).finish(),
                 wall_clock_ms(),
                 {recipe, {root, layer.digest}}};
  TRY(share_layers(host, built.content.layers));
  TRY(host.database->transact([&]() -> Result<void> {
    known = TRY(catalog::find_template(*host.database, catalog::kOwner, recipe.name));
    if (known && !is_shipped_interpreter(*known)) {
      return fail(Fault::not_found, "the host's owner has replaced template {} with a private one",
                  recipe.name);
    }
    if (known) built.pool = known->pool;
    return catalog::put_template(*host.database, built);
  }));
  return built;
}

/// What a recipe that starts from this image would inherit, had it been a template.
image::Recipe as_parent(const oci::Configuration& image) {
  constexpr std::array<std::string_view, 6> kSystemd = {
      "/sbin/init",       "/usr/sbin/init",       "/bin/systemd",
      "/usr/bin/systemd", "/lib/systemd/systemd", "/usr/lib/systemd/systemd"};
  image::Recipe parent{.environment = image.environment, .user = image.user};
  if (!image.directory.empty()) parent.directory = Path("/") / image.directory;
  if (!image.command.empty() && std::ranges::count(kSystemd, image.command.front()) != 0) {
    parent.init = image.command;
  }
  return parent;
}

void inherit(image::Recipe& recipe, const image::Recipe& parent) {
  recipe.environment = overlay(parent.environment, recipe.environment);
  for (const std::string& entry : parent.allowed_secrets) {
    if (std::ranges::count(recipe.allowed_secrets, entry) == 0)
      recipe.allowed_secrets.push_back(entry);
  }
  if (recipe.user.empty()) recipe.user = parent.user;
  if (recipe.directory.empty()) recipe.directory = parent.directory;
  if (recipe.init.empty() && !recipe.without_init) recipe.init = parent.init;
  if (!recipe.egress) recipe.egress = parent.egress;
}

/// It is opened even if the cache has its layer, so the registry is asked each time.
Result<TemplateContent> start_from_image(Host& host, const std::string& from,
                                         const BuildOptions& options, BuildCache& cache) {
  if (!options.by_owner) TRY(image::check_registry(from, host.settings.registries));
  oci::Access access{.host_logins = options.by_owner,
                     .insecure = host.settings.insecure_registries,
                     .largest = host.settings.max_image_size};
  if (const auto login = options.secrets.find(kRegistrySecret); login != options.secrets.end()) {
    access.credentials = Secret(trim(login->second.reveal()));
  }
  const WorkFolder work = TRY(host.make_work_folder());
  const oci::Image image =
      TRY(oci::Image::open(TRY(oci::Reference::parse(from, "/")), access, work, options.progress));
  TRY(options.check_wanted());
  std::string layer = TRY(cache.layer_of(image, options.progress));
  return TemplateContent{as_parent(image.configuration()), {std::move(layer)}};
}

Result<TemplateContent> start_from_template(Host& host, const std::string& tenant,
                                            const std::string& from, const BuildCache& cache) {
  const Lock hold = TRY(hold_off_sweeps(host));
  TemplateContent parent = TRY(get_template(host, tenant, from)).content;
  for (const std::string& digest : parent.layers) TRY(cache.keep(digest));
  return parent;
}

Result<TemplateContent> build_content(Host& host, const std::string& tenant, image::Recipe recipe,
                                      const BuildOptions& options, BuildCache& cache) {
  const TemplateContent parent =
      TRY(image::is_image(recipe.from) ? start_from_image(host, recipe.from, options, cache)
                                       : start_from_template(host, tenant, recipe.from, cache));
  inherit(recipe, parent.recipe);
  TemplateContent content{recipe, parent.layers, options.uploaded != nullptr};
  if (recipe.packages.empty() && recipe.copies.empty() && recipe.steps.empty()) return content;
  if (content.layers.size() == kMostLayers) {
    return fail(Fault::invalid, "'{}' has {} layers, which is the limit", recipe.from, kMostLayers);
  }
  content.layers.push_back(TRY(build_layer(host, content, options, cache)));
  return content;
}

/// The recipe goes into the catalog as it is.
Result<void> check_holds_no_secret(const image::Recipe& recipe, const BuildSecrets& secrets) {
  const std::string stored = wire::encode(recipe);
  for (const auto& [name, secret] : secrets) {
    const std::string_view value = trim(secret.reveal());
    if (scan::is_searchable(value) && stored.find(value) != std::string::npos) {
      return fail(Fault::invalid, "its file holds the value of the secret '{}'", name);
    }
  }
  return {};
}

Result<std::vector<SnapshotRecord>> bake_all(Host& host, const Template& built,
                                             const BuildOptions& options, bool tell) {
  const Bakes bakes(host, built, built.tenant);
  std::vector<SnapshotRecord> snapshots;
  while (snapshots.size() < built.content.recipe.layouts.bakes) {
    TRY(options.check_wanted());
    if (tell)
      options.progress(Tell::step, fmt::format("baking {}: booting and warming up", built.name()));
    snapshots.push_back(TRY(bakes.bake()));
  }
  if (const auto& uncovered = snapshots.front().manifest.uncovered; !uncovered.empty()) {
    options.progress(Tell::step,
                     "warning: these processes are not covered, so clones may share their "
                     "generators:" +
                         describe(uncovered));
  }
  return snapshots;
}

/// With `replaced`, it is recorded only if that is still the template's build.
Result<void> record(catalog::Database& database, Template& built,
                    std::span<const SnapshotRecord> snapshots, const Template* replaced) {
  return database.transact([&]() -> Result<void> {
    const auto current = TRY(catalog::find_template(database, built.tenant, built.name()));
    if (replaced != nullptr && (!current || current->build != replaced->build)) {
      return fail(Fault::not_found, "it was replaced or removed meanwhile");
    }
    TRY(catalog::put_template(database, built));
    for (const SnapshotRecord& snapshot : snapshots) TRY(catalog::add_snapshot(database, snapshot));
    built = TRY(catalog::find_template(database, built.tenant, built.name())).value_or(built);
    return {};
  });
}

/// An uploaded file is called by the name that its sender knows.
std::string without_upload_folder(std::string text, const BuildOptions& options) {
  if (options.uploaded == nullptr) return text;
  const std::string folder = options.uploaded->folder();
  for (std::size_t at = 0; (at = text.find(folder, at)) != std::string::npos;) {
    text.replace(at, folder.size(), ".");
  }
  return text;
}

Result<Template> build_and_record(Host& host, const std::string& tenant,
                                  const image::Recipe& recipe, BuildOptions options,
                                  const Template* replaced = nullptr) {
  const SecretMask mask(options.secrets);
  const auto fit_to_tell = [&](std::string_view text) {
    return without_upload_folder(mask.apply(text), options);
  };
  // A bake tells only the host.
  const bool has_own_listener = static_cast<bool>(options.progress);
  options.progress = [&, listener = has_own_listener ? options.progress : host.progress](
                         Tell kind, std::string_view text) { listener(kind, fit_to_tell(text)); };

  Result<Template> outcome = [&]() -> Result<Template> {
    TRY(check_holds_no_secret(recipe, options.secrets));
    BuildCache cache = TRY(BuildCache::open(host, tenant, recipe.name));
    TemplateContent content = TRY(build_content(host, tenant, recipe, options, cache));
    if (replaced != nullptr) content.uploaded = replaced->content.uploaded;
    const Lock hold = TRY(cache.bring_back(content.layers));
    Template built{tenant, to_hex(random_bytes(kBuildBytes)), wall_clock_ms(), std::move(content),
                   recipe.pool};
    const std::vector<SnapshotRecord> snapshots =
        TRY(bake_all(host, built, options, has_own_listener));
    TRY(options.check_wanted());
    TRY(record(*host.database, built, snapshots, replaced));
    return built;
  }();
  best_effort(sweep(host));
  if (!outcome) outcome.error().message = fit_to_tell(outcome.error().message);
  return outcome;
}

/// Ends the problem of a template that the host can never rebuild by itself.
constexpr std::string_view kBuildItAgain = "; run 'unclone template build' again";

bool is_past_rebuilding(const Template& built) {
  return built.problem.ends_with(kBuildItAgain);
}

Result<Template> rebuild_from_recipe(Host& host, const Template& built) {
  image::Recipe recipe = built.content.recipe;
  recipe.pool = built.pool;
  for (std::string& script : std::exchange(recipe.scripts, {}))
    recipe.steps.push_back({std::move(script)});
  const bool is_owners = built.tenant == catalog::kOwner && !built.content.uploaded;
  const bool has_files = !recipe.copies.empty() ||
                         (image::is_image(recipe.from) && !recipe.from.starts_with("docker://"));
  if (has_files && !is_owners)
    return fail(Fault::conflict, "its files are not kept{}", kBuildItAgain);
  Result<Template> rebuilt =
      build_and_record(host, built.tenant, recipe, {.by_owner = is_owners}, &built);
  if (!rebuilt && rebuilt.error().fault == Fault::invalid &&
      std::ranges::any_of(recipe.steps,
                          [](const image::Step& step) { return !step.secrets.empty(); })) {
    rebuilt.error().message += kBuildItAgain;
  }
  return rebuilt;
}

}  // namespace

Result<Template> build_template(Host& host, const std::string& tenant, const image::Recipe& recipe,
                                BuildOptions options) {
  return about("template " + recipe.name,
               build_and_record(host, tenant, recipe, std::move(options)));
}

std::vector<std::string> shipped_editions() {
  return {image::base_root_name(), interpreter_edition()};
}

bool is_shipped_build(const std::string& build) {
  return !is_hex(build, 2 * kBuildBytes);
}

Result<bool> base_is_built(const Host& host) {
  const std::optional<Template> known = TRY(
      catalog::find_template(*host.database, catalog::kOwner, std::string(image::kBaseTemplate)));
  return known && is_current_base(host, *known);
}

Result<bool> awaits_first_build(const Host& host, const std::string& tenant,
                                const std::string& name) {
  if (name == image::kBaseTemplate) return !TRY(base_is_built(host));
  if (name != image::kInterpreterTemplate) return false;
  const std::optional<Template> known = TRY(catalog::find_template(*host.database, tenant, name));
  return !known || !serves_as_interpreter(host, *known);
}

Result<Template> get_template(Host& host, const std::string& tenant, const std::string& name) {
  if (name == image::kBaseTemplate) return get_base(host);
  if (name == image::kInterpreterTemplate) return get_interpreter(host, tenant);
  std::optional<Template> built = TRY(catalog::find_template(*host.database, tenant, name));
  if (built) return *std::move(built);
  return fail(Fault::not_found,
              "there is no template '{}'; 'unclone template ls' shows those there are",
              printable(name.substr(0, 80)));
}

Result<bool> discard_damaged_layers(Host& host, const Template& built) {
  // It is asked every minute. Another build may yet bring the missing layer back.
  const auto is_there = [&](const std::string& digest) { return has_layer(host, digest); };
  if (is_past_rebuilding(built) && !std::ranges::all_of(built.content.layers, is_there))
    return false;
  const Lock no_sweeps = TRY(hold_off_sweeps(host));
  bool all_sound = true;
  for (const std::string& digest : built.content.layers) {
    const Result<void> checked = check_layer(host, digest);
    if (!checked && checked.error().fault != Fault::damaged) TRY(checked);
    if (!checked) TRY(host.layers.discard(digest));
    if (!checked && host.fleet) TRY(host.shelf.store().remove(layer_object(digest)));
    all_sound = all_sound && checked;
  }
  return all_sound;
}

Result<Template> rebuild_template(Host& host, const Template& built) {
  if (is_past_rebuilding(built)) return fail(Fault::conflict, "{}", built.problem);
  // The cache's copy of the base image may be the very file that was damaged.
  TRY(image::discard_damaged_base_root(host.cache));
  if (built.name() == image::kBaseTemplate) return get_base(host);
  TRY(image::discard_damaged_interpreter_layer(host.cache));
  if (is_shipped_interpreter(built)) return get_interpreter(host, built.tenant);
  Result<Template> rebuilt =
      about(fmt::format("template {} is damaged, and cannot be rebuilt", built.name()),
            rebuild_from_recipe(host, built));
  if (!rebuilt) {
    best_effort(
        catalog::set_template_problem(*host.database, built.build, rebuilt.error().message));
  }
  return rebuilt;
}

}  // namespace unclone::sandbox
