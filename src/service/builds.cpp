#include "service/builds.h"

#include <set>

#include "base/tasks.h"
#include "sandbox/templates.h"
#include "service/steps.h"

namespace unclone::service {
namespace {

Result<Fd> take_build_place(const Service& service, const std::string& tenant) {
  for (std::size_t number = 0; number < kMostBuildsOfATenant; ++number) {
    Result<Fd> place = lock_file(
        service.config.host.home / "locks" / fmt::format("build-{}-{}", number, tenant), 0s);
    if (place || place.error().fault != Fault::timeout) return place;
  }
  return fail(Fault::busy, "tenant {} has {} builds under way, which is the limit", tenant,
              kMostBuildsOfATenant);
}

/// Counts the name against max_templates until it is dropped, so that two builds cannot both take
/// the last place. A template can always be replaced.
Result<std::shared_ptr<void>> claim_template_name(Service& service, const std::string& tenant,
                                                  const std::string& name) {
  const std::optional<std::int64_t> most = service.config.quota_of(tenant).templates;
  if (!most) return nullptr;
  static std::mutex mutex;
  static std::multimap<std::string, std::string> claims;
  const std::scoped_lock lock(mutex);
  std::set<std::string> names;
  for (const auto& [whose, claimed] : claims) {
    if (whose == tenant) names.insert(claimed);
  }
  for (const catalog::Template& built : TRY(catalog::all_templates(service.database()))) {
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

}  // namespace

Result<void> start_build_job(Service& service, const std::string& tenant,
                             std::function<void(Fd place)> job) {
  static Tasks builds(kMostBuilds);
  const auto place = std::make_shared<Fd>(TRY(take_build_place(service, tenant)));
  if (builds.start([place, job = std::move(job)] { job(std::move(*place)); })) return {};
  return fail(Fault::busy, "the host has {} builds under way, which is the limit", kMostBuilds);
}

Result<catalog::Template> build(Service& service, const std::string& tenant,
                                const image::Recipe& recipe, sandbox::BuildOptions options,
                                const std::function<void()>& admitted) {
  const std::shared_ptr<void> claim = TRY(claim_template_name(service, tenant, recipe.name));
  TRY(check_quota(service, tenant, 1, recipe.size.memory, 0));
  const std::shared_ptr<Charge> charge =
      TRY(admit(service, {.tenant = tenant, .details = {.size = recipe.size}}));
  admitted();
  // A build's guest cannot be held, so it is ended before it fills the disk.
  const std::stop_token shortage = service.disk.next_shortage();
  std::stop_source stop;
  const auto call_off = [&stop] { stop.request_stop(); };
  const std::stop_callback by_caller(options.stop, call_off);
  const std::stop_callback by_shortage(shortage, call_off);
  options.stop = stop.get_token();
  Result<catalog::Template> built = sandbox::build_template(*service.host, tenant, recipe, options);
  if (!built && shortage.stop_requested())
    built = fail(Fault::no_space, "the build was ended, as the host is short of disk");
  service.sweep_due = true;
  // The cause is for the client alone: it quotes what the steps printed.
  service.events.publish({"capture", tenant, {}, {}, built.has_value(), "template"});
  return built;
}

}  // namespace unclone::service
