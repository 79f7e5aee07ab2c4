#include "jail/confinement.h"

#include "base/io/file.h"
#include "base/text/text.h"
#include "jail/cgroups.h"
#include "jail/claim.h"
#include "jail/means.h"

namespace unclone::jail {
namespace {

Weakness without_root(const Means& means) {
  constexpr const char* kAllowThem = "run unclone as root, or allow user namespaces";
  const auto say = [&](std::string_view what) {
    return fmt::format("{}: VMMs run as this user, with no limits on CPU or memory, {}",
                       means.obstacles, what);
  };
  if (means.kind == Means::Kind::user_namespace) {
    return {say("in namespaces and a root of their own"),
            "run unclone as root, with all capabilities"};
  }
  if (means.kind == Means::Kind::landlock) return {say("under seccomp and Landlock"), kAllowThem};
  return {say("under seccomp alone, as allow_unconfined is set, so one that is taken over can read "
              "the keys and other guests"),
          kAllowThem};
}

}  // namespace

void sweep() {
  Claim::sweep();
}

std::vector<Weakness> weaknesses(const Settings& settings, const Path& home) {
  const Result<Means> means = Means::of_host();
  if (!means) return {{"VMMs cannot start: " + means.error().message, "", true}};
  if (const Result<void> allowed = means->check(settings); !allowed)
    return {{allowed.error().message, "", true}};
  if (means->kind != Means::Kind::root) return {without_root(*means)};

  std::vector<Weakness> found;
  const Hierarchies& host = Hierarchies::of_host();
  std::vector<std::string> missing = {"memory", "cpu", "pids"};
  if (settings.disk_rate != 0) missing.emplace_back("io");
  std::erase_if(missing, [&](const std::string& name) { return host.parents.contains(name); });
  if (!missing.empty()) {
    found.push_back({"VMMs have no cgroup limits on " + join(missing, ", "),
                     "make /sys/fs/cgroup writable, and in a container move all processes out of "
                     "its top cgroup"});
  }
  if (settings.disk_rate == 0) return found;
  if (!disk_under(path_exists(home) ? home : home.parent_path())) {
    found.push_back({fmt::format("the disk rate does not hold, as {} is on no single disk", home),
                     "export UNCLONE_HOME=ANOTHER-FOLDER"});
  } else if (!host.is_unified) {
    found.push_back({"with version 1 cgroups the disk rate holds for reads only",
                     "boot with systemd.unified_cgroup_hierarchy=1"});
  }
  return found;
}

}  // namespace unclone::jail
