#include "sandbox/templates.h"

#include "base/environment.h"
#include "image/base_root.h"
#include "image/interpreter.h"
#include "sandbox/bakes.h"
#include "sandbox/coverage.h"
#include "sandbox/layer_build.h"
#include "sandbox/layers.h"
#include "sandbox/secret_mask.h"
#include "sandbox/secret_search.h"
#include "sandbox/sweep.h"
#include "sandbox/template_keys.h"
#include "scan/issued.h"
#include "wire/codec.h"

namespace unclone::sandbox {
namespace {

using catalog::SnapshotRecord;
using catalog::Template;
using catalog::TemplateContent;

/// A build from a user's recipe is named by that many random bytes.
constexpr std::size_t kBuildBytes = 8;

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
                     .largest = host.settings.max_image_size,
                     .confinement = host.settings.confinement};
  if (const auto login = options.secrets.find(kRegistrySecret); login != options.secrets.end()) {
    access.credentials = scan::read_as_text(login->second.reveal());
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
  TemplateContent parent =
      TRY(with_keys(host.shelf.store(), TRY(get_template(host, tenant, from))));
  for (const std::string& digest : parent.layers) TRY(cache.keep(digest));
  return parent;
}

Result<TemplateContent> build_content(Host& host, const std::string& tenant, image::Recipe recipe,
                                      const BuildOptions& options, BuildCache& cache,
                                      SecretMask& mask) {
  const TemplateContent parent =
      TRY(image::is_image(recipe.from) ? start_from_image(host, recipe.from, options, cache)
                                       : start_from_template(host, tenant, recipe.from, cache));
  inherit(recipe, parent.recipe);
  TRY(check_may_be_public(recipe));
  for (const IssuedValue& key : TRY(keys_in(recipe.environment, GivenAs::variable)))
    mask.add_forms(key.name, key.value);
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
    const Secret text = scan::read_as_text(secret.reveal());
    if (scan::is_searchable(text.reveal()) &&
        (stored.find(text.reveal()) != std::string::npos ||
         stored.find(trim(secret.reveal())) != std::string::npos)) {
      return fail(Fault::invalid, "its file holds the value of the secret '{}'", name);
    }
  }
  return {};
}

Result<std::vector<SnapshotRecord>> bake_all(Host& host, Pins& pins, const Template& built,
                                             const BuildOptions& options, bool tell) {
  const Bakes bakes(host, built, built.tenant);
  std::vector<SnapshotRecord> snapshots;
  while (snapshots.size() < built.content.recipe.layouts.bakes) {
    TRY(options.check_wanted());
    if (tell)
      options.progress(Tell::step, fmt::format("baking {}: booting and warming up", built.name()));
    snapshots.push_back(TRY(bakes.bake(pins)));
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
  SecretMask mask(options.secrets);
  const auto fit_to_tell = [&](std::string_view text) {
    return without_upload_folder(mask.apply(text), options);
  };
  // A bake tells only the host.
  const bool has_own_listener = static_cast<bool>(options.progress);
  options.progress = [&, listener = has_own_listener ? options.progress : host.progress](
                         Tell kind, std::string_view text) { listener(kind, fit_to_tell(text)); };

  Result<Template> outcome = [&]() -> Result<Template> {
    TRY(check_holds_no_secret(recipe, options.secrets));
    Pins pins(host);
    BuildCache cache = TRY(BuildCache::open(host, pins, tenant, recipe.name));
    TemplateContent content = TRY(build_content(host, tenant, recipe, options, cache, mask));
    if (replaced != nullptr) content.uploaded = replaced->content.uploaded;
    Template built{tenant, to_hex(random_bytes(kBuildBytes)), wall_clock_ms(), std::move(content),
                   recipe.pool};
    TRY(seal_keys(host.shelf.store(), built));
    const std::vector<SnapshotRecord> snapshots =
        TRY(bake_all(host, pins, built, options, has_own_listener));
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
  image::Recipe recipe = TRY(with_keys(host.shelf.store(), built)).recipe;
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

bool is_shipped_build(const std::string& build) {
  return !is_hex(build, 2 * kBuildBytes);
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
