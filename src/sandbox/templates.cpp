#include "sandbox/templates.h"

#include "base/digest.h"
#include "base/environment.h"
#include "image/base_root.h"
#include "image/embedded.h"
#include "sandbox/boot.h"
#include "sandbox/capture.h"
#include "sandbox/command.h"
#include "sandbox/layer_build.h"
#include "sandbox/restore.h"
#include "sandbox/sweep.h"
#include "wire/codec.h"

namespace unclone::sandbox {
namespace {

using catalog::SnapshotRecord;
using catalog::Template;

constexpr std::size_t kMostLayers = 16;

constexpr std::size_t kMostBakes = 16;

/// A new agent makes a new bake, so that new sandboxes have it.
std::string agent_name() {
  static const std::string kName =
      fmt::format("agent {:.12}", Digest().add(embedded::agent()).finish());
  return kName;
}

/// Tells apart the bakes of one build.
Result<std::string> bake_name(Host& host, vmm::Size size) {
  const std::string compatibility = TRY(host.vmm.get())->compatibility();
  return fmt::format("{} cpus, {} MiB, {}, {}", size.cpus, size.memory / kMiB, compatibility,
                     agent_name());
}

Result<Snapshot> capture_warm(Host& host, const Template& built) {
  Guest guest = TRY(boot_warm(host, built.content));
  // The warm processes may have saved seeds. Renewal sees to the other files of one machine.
  for (const std::string_view path : wire::kPerMachineFiles) {
    if (path.ends_with("seed")) TRY(run_script(guest, fmt::format("rm -f {}", path)));
  }
  return capture(host, guest);
}

Result<SnapshotRecord> bake(Host& host, const Template& built) {
  host.progress(Tell::step, fmt::format("baking {}: booting and warming up", built.name()));
  const Snapshot snapshot = TRY(capture_warm(host, built));
  TRY(about("its snapshot does not restore", restore(host, snapshot)));
  TRY(host.shelf.save(snapshot));
  const std::string name = TRY(bake_name(host, built.content.recipe.size));
  return SnapshotRecord{.tenant = built.tenant,
                        .template_name = built.name(),
                        .build = built.build,
                        .bake = name,
                        .created = wall_clock_ms(),
                        .manifest = snapshot.manifest};
}

/// Before a new bake: retires those of other agents, and the oldest sizes past the limit.
/// The template's own size is never among those.
Result<void> retire_surplus_bakes(const Host& host, const Template& built) {
  const vmm::Size own = TRY(catalog::find_template(*host.database, built.tenant, built.name()))
                            .value_or(built)
                            .content.recipe.size;
  const std::vector<SnapshotRecord> bakes = TRY(catalog::all_bakes(*host.database, built.build));
  std::size_t left = bakes.size();
  for (const SnapshotRecord& old : bakes) {
    if (old.bake.ends_with(agent_name()) &&
        (left < kMostBakes || old.manifest.blueprint.size == own))
      continue;
    TRY(catalog::retire_snapshot(*host.database, old.id()));
    --left;
  }
  return {};
}

/// Whatever `work` stored and did not put in the catalog is removed after it.
template <class Work>
auto without_litter(Host& host, const Work& work) {
  auto outcome = hold_off_sweeps(host).and_then([&](const Fd& /*hold*/) { return work(); });
  best_effort(sweep(host));
  return outcome;
}

bool is_current_base(const Host& host, const Template& built) {
  return built.build.starts_with(image::base_root_name()) &&
         host.layers.has(built.content.layers.at(0));
}

Result<Template> get_base(Host& host) {
  const image::Recipe recipe = image::base_recipe();
  std::optional<Template> known =
      TRY(catalog::find_template(*host.database, catalog::kOwner, recipe.name));
  if (known && is_current_base(host, *known)) return *std::move(known);
  TRY(host.vmm.get());  // A missing VMM should be heard of before a long download.
  const image::BaseRoot root = TRY(image::get_base_root(host.cache, host.progress));
  const Fd hold = TRY(hold_off_sweeps(host));
  TRY(host.layers.add(root.image, root.digest, TRY(host.make_work_folder())));
  Template base{catalog::kOwner,
                image::base_root_name() + '-' + root.digest,
                wall_clock_ms(),
                {recipe, {root.digest}}};
  if (known) base.pool = known->pool;
  TRY(catalog::put_template(*host.database, base));
  return base;
}

Result<Template> build_and_record(Host& host, const std::string& tenant, image::Recipe recipe) {
  const Template parent = TRY(get_template(host, tenant, recipe.from));
  recipe.environment = overlay(parent.content.recipe.environment, recipe.environment);
  Template built{tenant,
                 to_hex(random_bytes(8)),
                 wall_clock_ms(),
                 {recipe, parent.content.layers},
                 recipe.pool};
  if (!recipe.packages.empty() || !recipe.copies.empty() || !recipe.steps.empty()) {
    if (built.content.layers.size() == kMostLayers) {
      return fail(Fault::invalid, "'{}' has {} layers, which is the limit", recipe.from,
                  kMostLayers);
    }
    built.content.layers.push_back(TRY(build_layer(host, built.content)));
  }
  const SnapshotRecord snapshot = TRY(bake(host, built));
  TRY(host.database->transact([&]() -> Result<void> {
    TRY(catalog::put_template(*host.database, built));
    return catalog::add_snapshot(*host.database, snapshot);
  }));
  return built;
}

}  // namespace

Result<Template> build_template(Host& host, const std::string& tenant, image::Recipe recipe) {
  const std::string subject = "template " + recipe.name;
  return about(subject,
               without_litter(host, [&] { return build_and_record(host, tenant, recipe); }));
}

Result<bool> base_is_built(const Host& host) {
  const std::optional<Template> known = TRY(
      catalog::find_template(*host.database, catalog::kOwner, std::string(image::kBaseTemplate)));
  return known && is_current_base(host, *known);
}

Result<Template> get_template(Host& host, const std::string& tenant, const std::string& name) {
  if (name == image::kBaseTemplate) return get_base(host);
  std::optional<Template> built = TRY(catalog::find_template(*host.database, tenant, name));
  if (built) return *std::move(built);
  return fail(Fault::not_found,
              "there is no template '{}'; 'unclone template ls' shows those there are",
              printable(name.substr(0, 80)));
}

Result<std::optional<SnapshotRecord>> find_bake(Host& host, const Template& built) {
  return catalog::find_bake(*host.database, built.build,
                            TRY(bake_name(host, built.content.recipe.size)));
}

Result<SnapshotRecord> get_bake(Host& host, const Template& built) {
  if (std::optional<SnapshotRecord> found = TRY(find_bake(host, built))) return *std::move(found);
  const std::string name = TRY(bake_name(host, built.content.recipe.size));
  const std::string lock_name =
      Digest().add_field(built.build).add_field(name).finish().substr(0, 2);
  const Fd turn = TRY(lock_file(host.settings.home / "locks" / ("bake-" + lock_name), 2h));
  if (std::optional<SnapshotRecord> found = TRY(find_bake(host, built))) return *std::move(found);
  TRY(retire_surplus_bakes(host, built));
  return about("template " + built.name(), without_litter(host, [&]() -> Result<SnapshotRecord> {
                 SnapshotRecord snapshot = TRY(bake(host, built));
                 TRY(catalog::add_snapshot(*host.database, snapshot));
                 return snapshot;
               }));
}

Result<Snapshot> load_template(Host& host, const std::string& tenant, const std::string& name) {
  const SnapshotRecord baked = TRY(get_bake(host, TRY(get_template(host, tenant, name))));
  Result<Snapshot> snapshot = host.shelf.load(baked.manifest.id);
  if (!snapshot && snapshot.error().fault == Fault::damaged) {
    snapshot.error().message +=
        fmt::format("; run 'unclone template rm {}' and build it again", name);
  }
  return snapshot;
}

}  // namespace unclone::sandbox
