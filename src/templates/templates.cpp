#include "templates/templates.h"

#include <set>

#include "base/process/environment.h"
#include "image/base_root.h"
#include "sandbox/template_keys.h"
#include "scan/issued/issued.h"
#include "snapshots/coverage.h"
#include "snapshots/secret_hits.h"
#include "snapshots/sweep.h"
#include "templates/bakes.h"
#include "templates/base_image.h"
#include "templates/dockerfile/build.h"
#include "templates/layer_build.h"
#include "templates/secret_mask.h"
#include "templates/shipped.h"
#include "wire/codec.h"

namespace unclone::templates {
namespace {

using catalog::SnapshotRecord;
using catalog::Template;
using catalog::TemplateContent;

/// A build from a user's recipe is named by that many random bytes.
constexpr std::size_t kBuildBytes = 8;
constexpr Milliseconds kGraceOfUntagged = 10min;

void inherit(image::Recipe& recipe, const image::Recipe& parent) {
  recipe.environment = overlay(parent.environment, recipe.environment);
  for (const std::string& entry : parent.allowed_secrets) {
    if (std::ranges::count(recipe.allowed_secrets, entry) == 0)
      recipe.allowed_secrets.push_back(entry);
  }
  recipe.published = parent.published;
  if (recipe.user.empty()) recipe.user = parent.user;
  if (recipe.directory.empty()) recipe.directory = parent.directory;
  if (recipe.init.empty() && !recipe.without_init) recipe.init = parent.init;
  if (!recipe.egress) recipe.egress = parent.egress;
}

Result<TemplateContent> start_from_image(const config::Settings& settings, const std::string& from,
                                         const BuildOptions& options, BuildCache& cache) {
  const BaseImage base = TRY(BaseImage::open(settings, from, kRegistrySecret, options));
  const UnpackedImage image = TRY(base.unpack(cache));
  return TemplateContent{as_parent(image), {image.layer}};
}

/// If an argument is a key, they are taken out of `recipe`. Then, or if the build has secrets, the
/// host cannot rebuild it by itself.
Result<TemplateContent> start_from_dockerfile(vm::Factory& vms, image::Recipe& recipe,
                                              const BuildOptions& options, BuildCache& cache,
                                              SecretMask& mask) {
  const std::vector<snapshots::IssuedValue> keys =
      TRY(snapshots::keys_in(recipe.docker.arguments, snapshots::GivenAs::variable));
  for (const snapshots::IssuedValue& key : keys) mask.add_forms(key.name, key.value);
  const UnpackedImage image = TRY(dockerfile::build(vms, recipe, options, cache));
  TemplateContent parent{as_parent(image), {image.layer}};
  if (parent.recipe.init.empty()) dockerfile::take_commands(recipe, image.configuration);
  if (!keys.empty()) recipe.docker.arguments.clear();
  if (!keys.empty() || !options.secrets.empty()) parent.maker = catalog::Maker::script;
  return parent;
}

Result<TemplateContent> start_from_template(snapshots::Repository& repository, vm::Factory& vms,
                                            const std::string& tenant, const std::string& from,
                                            const BuildCache& cache) {
  TemplateContent parent = TRY(sandbox::with_keys(
      repository.storage.store(), TRY(get_template(repository, vms, tenant, from))));
  for (const std::string& digest : parent.layers) TRY(cache.keep(digest));
  return parent;
}

/// Takes the steps out of `content`, as their variables may be keys, and returns their layer.
Result<std::string> run_script(snapshots::Repository& repository, vm::Factory& vms,
                               TemplateContent& content, const image::Recipe& parent,
                               const BuildOptions& options, const BuildCache& cache,
                               SecretMask& mask) {
  TemplateContent during = content;
  during.recipe.environment = parent.environment;
  during.recipe.directory.clear();
  std::set<std::string> variables;
  for (const image::Step& step : std::exchange(content.recipe.steps, {}))
    variables.insert(step.environment.begin(), step.environment.end());
  for (const snapshots::IssuedValue& key : TRY(snapshots::keys_in(
           std::vector(variables.begin(), variables.end()), snapshots::GivenAs::variable)))
    mask.add_forms(key.name, key.value);
  content.maker = catalog::Maker::script;
  std::string layer = TRY(build_layer(repository.layers, vms, during, options, cache));
  options.script->reach(during.recipe.steps.size());
  return layer;
}

Result<TemplateContent> build_content(snapshots::Repository& repository, vm::Factory& vms,
                                      const std::string& tenant, image::Recipe recipe,
                                      const BuildOptions& options, BuildCache& cache,
                                      SecretMask& mask) {
  const bool is_dockerfile = image::is_dockerfile(recipe.from);
  const TemplateContent parent = TRY([&] {
    if (is_dockerfile) return start_from_dockerfile(vms, recipe, options, cache, mask);
    if (image::is_image(recipe.from))
      return start_from_image(repository.settings, recipe.from, options, cache);
    return start_from_template(repository, vms, tenant, recipe.from, cache);
  }());
  inherit(recipe, parent.recipe);
  if (options.script != nullptr) recipe.steps = TRY(options.script->write(recipe, parent.recipe));
  TRY(sandbox::check_may_be_public(recipe));
  for (const snapshots::IssuedValue& key :
       TRY(snapshots::keys_in(recipe.environment, snapshots::GivenAs::variable)))
    mask.add_forms(key.name, key.value);
  TemplateContent content{
      recipe, parent.layers, options.uploaded != nullptr, {}, catalog::Maker::user};
  if (is_dockerfile && parent.maker == catalog::Maker::script) content.maker = parent.maker;
  if (recipe.packages.empty() && recipe.copies.empty() && recipe.steps.empty()) return content;
  if (content.layers.size() == snapshots::kMostLayers) {
    return fail(Fault::invalid, "'{}' has {} layers, which is the limit", recipe.from,
                snapshots::kMostLayers);
  }
  content.layers.push_back(
      TRY(options.script == nullptr
              ? build_layer(repository.layers, vms, content, options, cache)
              : run_script(repository, vms, content, parent.recipe, options, cache, mask)));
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

Result<std::vector<SnapshotRecord>> bake_all(snapshots::Repository& repository, vm::Factory& vms,
                                             snapshots::Pins& pins, const Template& built,
                                             const BuildOptions& options, bool tell) {
  const Bakes bakes(repository, vms, built, built.tenant);
  std::vector<SnapshotRecord> snapshots;
  while (snapshots.size() < built.content.recipe.layouts.bakes) {
    TRY(options.check_wanted());
    if (tell)
      options.progress(Tell::step, fmt::format("baking {}: booting and warming up", built.name()));
    snapshots.push_back(TRY(bakes.bake(pins)));
  }
  for (const std::string& warning : snapshots::warnings_of(snapshots.front().manifest.uncovered))
    options.progress(Tell::warning, warning);
  return snapshots;
}

/// What its sandboxes are made of. Where its files came from does not matter beside its layers.
std::string outcome_of(TemplateContent content) {
  content.recipe.from.clear();
  content.recipe.copies.clear();
  content.recipe.docker.context.clear();
  content.uploaded = false;
  std::ranges::sort(content.recipe.environment);
  return wire::encode(content);
}

/// An earlier build of the template that came out the same, and whose bakes can serve this one.
Result<std::optional<Template>> find_equal_build(snapshots::Repository& repository,
                                                 vm::Factory& vms, const Template& built) {
  const std::string outcome = outcome_of(built.content);
  for (Template& earlier : TRY(catalog::builds_of(*repository.database, built))) {
    if (!earlier.problem.empty() || earlier.content.layers != built.content.layers) continue;
    const Result<TemplateContent> content = sandbox::with_keys(repository.storage.store(), earlier);
    if (!content || outcome_of(*content) != outcome) continue;
    if (!TRY(Bakes(repository, vms, earlier, built.tenant).usable()).empty())
      return std::move(earlier);
  }
  return std::nullopt;
}

/// With `replaced`, it takes that build's ID and tags, if that is still there.
Result<void> record(catalog::Database& database, Template& built,
                    std::span<const SnapshotRecord> snapshots, const BuildOptions& options,
                    const Template* replaced) {
  if (replaced != nullptr) built.given_id = replaced->id();
  for (const std::string& tag : options.tags) built.tags.push_back({tag, wall_clock_ms()});
  const Template made = built;
  return database.transact([&]() -> Result<void> {
    TRY(replaced != nullptr
            ? catalog::replace_build(database, *replaced, made)
            : catalog::put_template(database, made, options.id.empty() ? 0ms : kGraceOfUntagged));
    for (const SnapshotRecord& snapshot : snapshots) TRY(catalog::add_snapshot(database, snapshot));
    built = TRY(catalog::find_template(database, made.tenant, made.reference())).value_or(made);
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

Result<Template> build_and_record(snapshots::Repository& repository, vm::Factory& vms,
                                  const std::string& tenant, const image::Recipe& recipe,
                                  BuildOptions options, const Template* replaced = nullptr) {
  SecretMask mask(options.secrets);
  const auto fit_to_tell = [&](std::string_view text) {
    return without_upload_folder(mask.apply(text), options);
  };
  // A bake tells only the host.
  const bool has_own_listener = static_cast<bool>(options.progress);
  options.progress = [&, listener = has_own_listener ? options.progress : vms.progress](
                         Tell kind, std::string_view text) { listener(kind, fit_to_tell(text)); };

  Result<Template> outcome = [&]() -> Result<Template> {
    TRY(check_holds_no_secret(recipe, options.secrets));
    snapshots::Pins pins(repository.sweep_lock);
    BuildCache cache = TRY(BuildCache::open(repository, pins, tenant, recipe.name));
    TemplateContent content =
        TRY(build_content(repository, vms, tenant, recipe, options, cache, mask));
    if (replaced != nullptr) content.uploaded = replaced->content.uploaded;
    Template built{tenant, to_hex(random_bytes(kBuildBytes)), wall_clock_ms(), std::move(content),
                   recipe.pool};
    built.given_id = options.id.empty() ? to_uuid(random_bytes(16)) : options.id;
    const std::optional<Template> equal = options.use_cache && replaced == nullptr
                                              ? TRY(find_equal_build(repository, vms, built))
                                              : std::nullopt;
    if (equal) built.build = equal->build;
    TRY(sandbox::seal_keys(repository.storage.store(), built));
    std::vector<SnapshotRecord> snapshots;
    if (equal) options.progress(Tell::step, "nothing has changed, so the last bake is kept");
    if (!equal) snapshots = TRY(bake_all(repository, vms, pins, built, options, has_own_listener));
    TRY(options.check_wanted());
    TRY(record(*repository.database, built, snapshots, options, replaced));
    return built;
  }();
  best_effort(snapshots::sweep(repository));
  if (!outcome) outcome.error().message = fit_to_tell(outcome.error().message);
  return outcome;
}

/// `is_hopeless` is set if the host can never rebuild it by itself.
Result<Template> rebuild_from_recipe(snapshots::Repository& repository, vm::Factory& vms,
                                     const Template& built, bool& is_hopeless) {
  image::Recipe recipe = TRY(sandbox::with_keys(repository.storage.store(), built)).recipe;
  recipe.pool = built.pool;

  const bool is_owners = built.tenant == catalog::kOwner && !built.content.uploaded;
  const bool has_files = !recipe.copies.empty() ||
                         (image::is_image(recipe.from) && !recipe.from.starts_with("docker://"));
  // An older build's files have probably changed since.
  const std::vector<Template> builds = TRY(catalog::builds_of(*repository.database, built));
  const bool is_newest = builds.empty() || builds.front().build == built.build;
  is_hopeless =
      (has_files && !(is_owners && is_newest)) || built.content.maker == catalog::Maker::script;
  if (is_hopeless) return fail(Fault::conflict, "its files are not kept");
  Result<Template> rebuilt =
      build_and_record(repository, vms, built.tenant, recipe, {.by_owner = is_owners}, &built);
  const auto needs_secrets = [](const image::Step& step) { return !step.secrets.empty(); };
  is_hopeless = !rebuilt && rebuilt.error().fault == Fault::invalid &&
                std::ranges::any_of(recipe.steps, needs_secrets);
  return rebuilt;
}

}  // namespace

Result<Template> build_template(snapshots::Repository& repository, vm::Factory& vms,
                                const std::string& tenant, const image::Recipe& recipe,
                                BuildOptions options) {
  return about("template " + recipe.name,
               build_and_record(repository, vms, tenant, recipe, std::move(options)));
}

Result<Template> get_template(snapshots::Repository& repository, vm::Factory& vms,
                              const std::string& tenant, const std::string& name) {
  const std::string plain = without_default_tag(name);
  if (plain == image::kBaseTemplate) return get_base(repository, vms);
  if (const auto* shipped = find_shipped(plain))
    return get_shipped(repository, vms, tenant, *shipped);
  return catalog::get_build(*repository.database, tenant, name);
}

Result<bool> discard_damaged_layers(snapshots::Repository& repository, const Template& built) {
  // It is asked every minute. Another build may yet bring the missing layer back.
  const auto is_there = [&](const std::string& digest) { return repository.layers.has(digest); };
  if (built.content.is_past_rebuilding && !std::ranges::all_of(built.content.layers, is_there))
    return false;
  const snapshots::Lock no_sweeps = TRY(repository.sweep_lock.hold_off());
  bool all_sound = true;
  for (const std::string& digest : built.content.layers) {
    const Result<void> checked = repository.layers.check(digest);
    if (!checked && checked.error().fault != Fault::damaged) TRY(checked);
    if (!checked) TRY(repository.layers.local.discard(digest));
    if (!checked && repository.coordinator.is_fleet())
      TRY(repository.storage.store().remove(snapshots::layer_object(digest)));
    all_sound = all_sound && checked;
  }
  return all_sound;
}

Result<Template> rebuild_template(snapshots::Repository& repository, vm::Factory& vms,
                                  const Template& built) {
  if (built.content.is_past_rebuilding) return fail(Fault::conflict, "{}", built.problem);
  // The cache's copy of the base image may be the very file that was damaged.
  TRY(image::discard_damaged_base_root(vms.cache));
  if (built.name() == image::kBaseTemplate) return get_base(repository, vms);
  TRY(discard_damaged_shipped_layers(vms.cache));
  if (built.is_shipped()) return get_template(repository, vms, built.tenant, built.name());
  bool is_hopeless = false;
  Result<Template> rebuilt =
      about(fmt::format("template {} is damaged, and cannot be rebuilt", built.name()),
            rebuild_from_recipe(repository, vms, built, is_hopeless));
  if (rebuilt) return rebuilt;
  std::string& problem = rebuilt.error().message;
  if (is_hopeless) problem += "; run 'unclone template build' again";
  best_effort(
      catalog::set_template_problem(*repository.database, built.build, problem, is_hopeless));
  return rebuilt;
}

}  // namespace unclone::templates
