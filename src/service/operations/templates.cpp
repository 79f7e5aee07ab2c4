#include "service/operations/templates.h"

#include <map>
#include <mutex>
#include <set>

#include "templates/templates.h"

namespace unclone::service {

Result<Fd> TemplateOperations::take_build_permit(const std::string& tenant) const {
  for (std::size_t number = 0; number < kMostBuildsOfATenant; ++number) {
    Result<Fd> permit =
        lock_file(config.host.home / "locks" / fmt::format("build-{}-{}", number, tenant), 0s);
    if (permit || permit.error().fault != Fault::timeout) return permit;
  }
  return fail(Fault::busy, "tenant {} has {} builds under way, which is the limit", tenant,
              kMostBuildsOfATenant);
}

/// Counts the name against max_templates until it is dropped, so that two builds cannot both take
/// the last one. A template can always be replaced.
Result<std::shared_ptr<void>> TemplateOperations::claim_template_name(
    const std::string& tenant, const std::string& name) const {
  const std::optional<std::int64_t> most = config.quota_of(tenant).templates;
  if (!most) return nullptr;
  static std::mutex mutex;
  static std::multimap<std::string, std::string> claims;
  const std::scoped_lock lock(mutex);
  std::set<std::string> names;
  for (const auto& [whose, claimed] : claims) {
    if (whose == tenant) names.insert(claimed);
  }
  for (const catalog::Template& built : TRY(catalog::all_templates(database))) {
    if (built.tenant == tenant && built.name() != image::kBaseTemplate) names.insert(built.name());
  }
  if (!names.contains(name) && std::ssize(names) >= *most) {
    return fail(Fault::over_quota, "tenant {} has max_templates = {}", tenant, *most);
  }
  return std::shared_ptr<void>(&claims, [claim = claims.emplace(tenant, name)](void* /*claims*/) {
    const std::scoped_lock again(mutex);
    claims.erase(claim);
  });
}

Result<void> TemplateOperations::start_build_job(const std::string& tenant,
                                                 std::function<void(Fd permit)> job) const {
  static Tasks builds(kMostBuilds);
  const auto permit = std::make_shared<Fd>(TRY(take_build_permit(tenant)));
  if (builds.start([permit, job = std::move(job)] { job(std::move(*permit)); })) return {};
  return fail(Fault::busy, "the host has {} builds under way, which is the limit", kMostBuilds);
}

Result<catalog::Template> TemplateOperations::build(const std::string& tenant,
                                                    const image::Recipe& recipe,
                                                    templates::BuildOptions options,
                                                    const std::function<void()>& admitted) const {
  const std::shared_ptr<void> claim = TRY(claim_template_name(tenant, recipe.name));
  TRY(quotas.check(tenant, 1, recipe.size.memory, 0));
  const std::shared_ptr<Charge> charge =
      TRY(admission.admit({.tenant = tenant, .details = {.size = recipe.size}}));
  admitted();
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
  built.pool = size;
  TRY(catalog::set_pool(database, built, size));
  return built;
}

Result<void> TemplateOperations::remove(const catalog::Template& built) const {
  TRY(catalog::remove_template(database, built));
  upkeep.sweep_soon();
  return {};
}

}  // namespace unclone::service
