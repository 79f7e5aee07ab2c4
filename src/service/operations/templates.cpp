#include "service/operations/templates.h"

#include <map>
#include <mutex>
#include <set>

#include "base/io/wait.h"
#include "templates/dockerfile/builder.h"
#include "templates/templates.h"

namespace unclone::service {
namespace {

/// Those that count against max_templates.
Result<std::vector<catalog::Template>> counted_builds(catalog::Database& database,
                                                      const std::string& tenant) {
  std::vector<catalog::Template> builds = TRY(catalog::all_builds(database));
  std::erase_if(builds, [&](const catalog::Template& built) {
    return built.tenant != tenant || built.tags.empty() || built.name() == image::kBaseTemplate;
  });
  return builds;
}

/// Builds that have the same name and tags take each other's place.
std::string place_of(const std::string& name, std::span<const std::string> tags) {
  return name + ':' + (tags.empty() ? kDefaultTag : join(tags, ","));
}

}  // namespace

/// Counts the name against max_templates until it is dropped, so that two builds cannot both take
/// the last one. A build that takes all the tags of another replaces it, which is always allowed.
Result<std::shared_ptr<void>> TemplateOperations::claim_template_name(
    const std::string& tenant, const std::string& name, std::span<const std::string> tags) const {
  const std::optional<std::int64_t> most = config.quota_of(tenant).templates;
  if (!most) return nullptr;
  static std::mutex mutex;
  static std::multimap<std::string, std::string> claims;
  const std::scoped_lock lock(mutex);
  std::set<std::string> names;
  for (const auto& [whose, claimed] : claims) {
    if (whose == tenant) names.insert(claimed);
  }
  const std::string place = place_of(name, tags);
  const auto is_taken = [&](const std::string& tag) {
    return tags.empty() ? tag == kDefaultTag : std::ranges::count(tags, tag) != 0;
  };
  for (const catalog::Template& built : TRY(counted_builds(database, tenant))) {
    const std::vector<std::string> own = built.tag_names();
    const bool is_replaced = built.name() == name && std::ranges::all_of(own, is_taken);
    names.insert(is_replaced ? place : place_of(built.name(), own));
  }
  if (!names.contains(place) && std::ssize(names) >= *most) {
    return fail(Fault::over_quota, "tenant {} has max_templates = {}", tenant, *most);
  }
  return std::shared_ptr<void>(&claims, [claim = claims.emplace(tenant, place)](void* /*claims*/) {
    const std::scoped_lock again(mutex);
    claims.erase(claim);
  });
}

Result<void> TemplateOperations::start_build_job(
    const std::string& tenant, std::function<void(BuildQueue::Place&)> job) const {
  const std::shared_ptr<BuildQueue::Place> place = TRY(queue.join(tenant));
  if (jobs.start([place, job = std::move(job)] { job(*place); })) return {};
  return fail(Fault::busy, "the host has no thread for another build; try again");
}

Result<std::shared_ptr<Charge>> TemplateOperations::wait_for_room(
    const SandboxRecord& like, const templates::BuildOptions& options) const {
  constexpr Milliseconds kLongestWait = 1h;
  const std::uint64_t memory = like.details.size.memory;
  const Deadline deadline = kLongestWait;
  for (bool is_first = true;; is_first = false) {
    Result<std::shared_ptr<Charge>> charge =
        quotas.check(like.tenant, 1, memory).and_then([&] { return admission.admit(like); });
    if (charge) return charge;
    const Fault fault = charge.error().fault;
    if (fault != Fault::no_memory && fault != Fault::over_quota) return charge;
    if (deadline.passed()) return about("after " + format_duration(kLongestWait), charge);
    if (is_first) options.progress(Tell::step, "waiting for room: " + charge.error().message);
    // Each refusal is an event, so admission is seldom asked while the answer is plain.
    const Deadline next_try = 30s;
    do {
      TRY(back_off(250ms));
      TRY(options.check_wanted());
    } while (!next_try.passed() && !admission.ledger.check_room(memory));
  }
}

Result<catalog::Template> TemplateOperations::build(BuildQueue::Place& place,
                                                    const image::Recipe& recipe,
                                                    templates::BuildOptions options,
                                                    const std::function<void()>& accepted) const {
  const std::string& tenant = place.tenant();
  SandboxRecord like{.tenant = tenant, .details = {.size = recipe.size}};
  options.most_memory =
      std::min(config.memory_limit, config.quota_of(tenant).memory.value_or(UINT64_MAX));
  if (image::is_dockerfile(recipe.from))
    like.details.size = templates::dockerfile::size_of_builder(recipe, options.most_memory);
  const std::shared_ptr<void> claim = TRY(claim_template_name(tenant, recipe.name, options.tags));
  TRY(quotas.check(tenant, 1, recipe.size.memory, 0));
  TRY(admission.admit_disk(like, 0));
  // No wait would help these, so admission refuses them now.
  if (recipe.size.memory > config.memory_limit || admission.node_role.draining)
    TRY(admission.admit(like));
  if (accepted) accepted();
  templates::BuildOptions waiting{.progress = options.progress, .stop = options.stop};
  if (!waiting.progress) waiting.progress = vms.progress;
  const BuildQueue::Turn turn = place.wait_for_turn(recipe.name, waiting.stop, waiting.progress);
  TRY(options.check_wanted());
  const std::shared_ptr<Charge> charge = TRY(wait_for_room(like, waiting));
  // A build's guest cannot be held, so it is ended before it fills the disk.
  const std::stop_token shortage = disk_space.next_shortage();
  std::stop_source stop;
  const auto call_off = [&stop] { stop.request_stop(); };
  const std::stop_callback by_caller(options.stop, call_off);
  const std::stop_callback by_shortage(shortage, call_off);
  options.stop = stop.get_token();
  Result<catalog::Template> built =
      templates::build_template(repository, vms, tenant, recipe, options);
  if (!built && shortage.stop_requested())
    built = fail(Fault::no_space, "the build was ended, as the host is short of disk");
  sweep_due = true;
  // The cause is for the client alone: it quotes what the steps printed.
  events.publish({"capture", tenant, {}, {}, built.has_value(), "template"});
  return built;
}

Result<catalog::Template> TemplateOperations::resize_pool(const std::string& tenant,
                                                          const std::string& name,
                                                          std::int64_t size) const {
  catalog::Template built = TRY(templates::get_template(repository, vms, tenant, name));
  if (!built.tags.empty() && !built.has_tag(kDefaultTag))
    return fail(Fault::invalid, "only a template's default build has a pool");
  built.pool = size;
  TRY(catalog::set_pool(database, built, size));
  return built;
}

Result<catalog::Template> TemplateOperations::assign_tags(const catalog::Template& built,
                                                          std::span<const std::string> tags) const {
  if (built.is_shipped()) {
    return fail(Fault::invalid,
                "template {} comes with Unclone and changes with it, so it takes no tags",
                built.name());
  }
  // A tag could keep a build that another is about to replace, again and again.
  if (const auto most = config.quota_of(built.tenant).templates;
      most && std::ssize(TRY(counted_builds(database, built.tenant))) > *most)
    return fail(Fault::over_quota, "tenant {} has max_templates = {}", built.tenant, *most);
  TRY(catalog::assign_tags(database, built, tags));
  upkeep.sweep_soon();
  return catalog::get_build(database, built.tenant, built.reference());
}

Result<void> TemplateOperations::remove_tags(const catalog::Template& built,
                                             std::span<const std::string> tags) const {
  if (std::ranges::count(tags, kDefaultTag) != 0) {
    return fail(Fault::invalid, "the tag '{}' can be moved but not removed; remove the template",
                kDefaultTag);
  }
  TRY(catalog::remove_tags(database, built, tags));
  upkeep.sweep_soon();
  return {};
}

Result<void> TemplateOperations::make_private(const catalog::Template& built) const {
  if (built.is_shipped()) return fail(Fault::invalid, "template {} is for all", built.name());
  return catalog::make_private(database, built);
}

Result<void> TemplateOperations::remove(const catalog::Template& built) const {
  TRY(catalog::remove_template(database, built));
  upkeep.sweep_soon();
  return {};
}

}  // namespace unclone::service
