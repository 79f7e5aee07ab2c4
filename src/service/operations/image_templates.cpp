#include "service/operations/image_templates.h"

#include "base/digest.h"
#include "base/text/text.h"
#include "oci/reference.h"

namespace unclone::service {
namespace {

constexpr std::string_view kImagePrefix = "docker://";
constexpr Milliseconds kImageFreshFor = 24h;
constexpr Milliseconds kImageKeptFor = 7 * 24h;

Milliseconds age_of(const catalog::Template& built) {
  return Milliseconds(wall_clock_ms() - built.created);
}

bool stands_for_its_image(const catalog::Template& built) {
  const auto recipe = recipe_of_image(built.content.recipe.from).value_or(std::nullopt);
  return recipe && recipe->name == built.name();
}

}  // namespace

Result<std::optional<image::Recipe>> recipe_of_image(std::string_view origin) {
  if (!origin.starts_with(kImagePrefix)) return std::nullopt;
  const oci::RemoteName name =
      TRY(oci::RemoteName::parse(TRY(oci::Reference::parse(origin, "/")).place));
  // All spellings of an image's name give one template.
  image::Recipe recipe{.refuse_cryptographic = true};
  recipe.from = fmt::format("{}{}/{}{}", kImagePrefix, name.host, name.repository,
                            name.digest ? "@sha256:" + name.digest->hex() : ":" + name.tag);
  recipe.name = fmt::format("image-{:.24}-{:.16}-{:.16}", Path(name.repository).filename().native(),
                            name.digest ? name.digest->hex().substr(0, 12) : to_lower(name.tag),
                            Digest().add(recipe.from).finish());
  return recipe;
}

Result<std::optional<catalog::Template>> ImageTemplates::find(const std::string& tenant,
                                                              const image::Recipe& recipe) const {
  std::optional<catalog::Template> built =
      TRY(catalog::find_template(database, tenant, recipe.name));
  if (!built || built->tenant != tenant) return std::nullopt;
  if (built->content.recipe.from == recipe.from) return built;
  return fail(Fault::conflict, "template {} has the name that this image needs; remove it",
              recipe.name);
}

Result<catalog::Template> ImageTemplates::get(const std::string& tenant,
                                              const image::Recipe& recipe, bool by_owner,
                                              bool wait) const {
  if (!by_owner) TRY(image::check_registry(recipe.from, config.host.registries));
  if (std::optional<catalog::Template> built = TRY(find(tenant, recipe))) {
    refresh_if_old(*built, recipe, by_owner);
    return *std::move(built);
  }
  if (!wait) return fail(Fault::not_baked, "{} must be pulled and baked first", recipe.from);
  const NamedLocks::Guard guard =
      TRY(locks.take(fmt::format("the template {}/{}", tenant, recipe.name), 3h));
  if (std::optional<catalog::Template> built = TRY(find(tenant, recipe))) return *std::move(built);
  return templates.build(*TRY(templates.queue.join(tenant)), recipe, {.by_owner = by_owner});
}

void ImageTemplates::refresh_if_old(const catalog::Template& built, image::Recipe recipe,
                                    bool by_owner) const {
  if (age_of(built) < kImageFreshFor) return;
  const std::scoped_lock lock(mutex);
  std::erase_if(next_tries, [](const auto& entry) { return entry.second.passed(); });
  if (!next_tries.emplace(built.build, 1h).second) return;
  recipe.pool = static_cast<std::uint32_t>(built.pool);
  best_effort(templates.start_build_job(
      built.tenant, [&operations = templates, recipe, by_owner](BuildQueue::Place& place) {
        const auto rebuilt = operations.build(place, recipe, {.by_owner = by_owner});
        if (!rebuilt) operations.vms.progress(Tell::warning, first_line(rebuilt.error().message));
      }));
}

Result<void> ImageTemplates::remove_unused() const {
  for (const catalog::Template& built : TRY(catalog::all_templates(database))) {
    if (age_of(built) > kImageKeptFor && built.pool == 0 && stands_for_its_image(built))
      TRY(templates.remove(built));
  }
  return {};
}

}  // namespace unclone::service
