#include "jail/cgroups.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>

#include "base/digest.h"
#include "base/io/file.h"
#include "base/text/text.h"
#include "jail/membership.h"

namespace unclone::jail {
namespace {

constexpr std::string_view kTenantPrefix = "unclone-tenant-";

Result<void> set_control(const Path& file, std::string_view value) {
  return TRY(Fd::open(file, O_WRONLY)).write_all(value);
}

std::optional<Membership> find_membership(std::string_view controller) {
  return membership_in(read_file("/proc/self/cgroup").value_or(""),
                       read_file("/proc/self/mountinfo").value_or(""), controller);
}

bool hand_down(const Path& cgroup, std::string_view controller) {
  const Path file = cgroup / "cgroup.subtree_control";
  const std::string handed = read_file(file).value_or("");
  return std::ranges::count(split(trim(handed), ' '), controller) != 0 ||
         set_control(file, fmt::format("+{}", controller)).has_value();
}

/// A cgroup with processes cannot hand controllers down, so cells cannot go below ours. They go
/// beside it where systemd has delegated its parent, and otherwise in a tree of their own.
std::map<std::string, Path> unified_parents(const Membership& membership) {
  const Path above = membership.own.parent_path();
  const bool is_delegated = ::getxattr(above.c_str(), "trusted.delegate", nullptr, 0) > 0;
  const Path top = is_delegated ? above : membership.top;
  const Path parent = top / "unclone";
  // Memory goes first. It is refused where the top has processes, as in a container, while the CPU
  // controller would be accepted there and make the tree useless.
  if (!hand_down(top, "memory") || !make_folders(parent, 0755)) return {};
  std::map<std::string, Path> parents;
  for (const char* controller : {"memory", "cpu", "pids", "io"}) {
    if (hand_down(top, controller) && hand_down(parent, controller)) parents[controller] = parent;
  }
  return parents;
}

Hierarchies find_hierarchies() {
  Hierarchies found;
  for (const std::string controller : {"memory", "cpu", "pids", "io"}) {
    const auto membership = find_membership(controller == "io" ? "blkio" : controller);
    if (membership && ::access(membership->own.c_str(), W_OK) == 0) {
      found.parents[controller] = membership->own;
    }
  }
  if (!found.parents.empty()) return found;
  const auto unified = find_membership("");
  return unified ? Hierarchies{true, unified_parents(*unified)} : found;
}

/// What is written to a tmpfs counts as the writer's memory, and cannot be given back.
std::uint64_t files_in_memory(const Needs& needs) {
  const auto is_in_memory = [](const Path& file) {
    struct statfs system{};
    return ::statfs(file.c_str(), &system) == 0 && system.f_type == TMPFS_MAGIC;
  };
  return needs.limits.file_size * std::ranges::count_if(needs.writable, is_in_memory);
}

/// A kernel may not count swap. And version 1 refuses more CPU than the parent has, whose tighter
/// limit then holds.
bool may_be_refused(std::string_view file) {
  return file.find("sw") != std::string_view::npos || file == "cpu.cfs_quota_us";
}

bool is_a_tenants(const Path& cgroup) {
  return cgroup.filename().native().starts_with(kTenantPrefix);
}

Result<void> make_cgroup(const Path& folder) {
  const Hierarchies& host = Hierarchies::of_host();
  const Path above = folder.parent_path();
  ::rmdir(folder.c_str());  // One whose record was lost.
  // Any process removes a tenant's cgroup with the last cell in it, and so may undo these steps.
  for (int tries = 100; ::mkdir(folder.c_str(), 0755) != 0; --tries) {
    const bool lacks_tenant = errno == ENOENT || errno == ENODEV;
    if (!lacks_tenant || !is_a_tenants(above) || tries == 0)
      return fail_errno("make the cgroup {}", folder);
    if (::mkdir(above.c_str(), 0755) != 0 && errno != EEXIST)
      return fail_errno("make the cgroup {}", above);
  }
  if (!host.is_unified || !is_a_tenants(above)) return {};
  // Not read first: another's write shows there before the controllers' files are made.
  std::string controllers;
  for (const auto& [controller, parent] : host.parents)
    controllers += fmt::format("+{} ", controller);
  return set_control(above / "cgroup.subtree_control", controllers);
}

}  // namespace

const Hierarchies& Hierarchies::of_host() {
  static const Hierarchies kFound = find_hierarchies();
  return kFound;
}

std::optional<std::string> disk_under(const Path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return std::nullopt;
  Path device = fmt::format("/sys/dev/block/{}:{}", major(status.st_dev), minor(status.st_dev));
  if (path_exists(device / "partition")) device /= "..";
  const Result<std::string> numbers = read_file(device / "dev");
  return numbers ? std::optional(std::string(trim(*numbers))) : std::nullopt;
}

bool remove_cgroup(const Path& folder) {
  if (::rmdir(folder.c_str()) != 0 && errno != ENOENT) return false;
  if (is_a_tenants(folder.parent_path())) ::rmdir(folder.parent_path().c_str());
  return true;
}

Cgroups::Cgroups(const std::string& name, const Needs& needs, const Settings& settings) {
  const Hierarchies& host = Hierarchies::of_host();
  const std::string tenant =
      fmt::format("{}{:.16}", kTenantPrefix, Digest().add(settings.tenant).finish());
  const auto limit = [&](const char* controller, std::vector<Setting> unified,
                         std::vector<Setting> legacy) {
    const auto parent = host.parents.find(controller);
    if (parent == host.parents.end()) return;
    // Version 1 too may have other controllers in the hierarchy of the CPU's.
    const auto cpu = host.parents.find("cpu");
    const bool shares_cores = cpu != host.parents.end() && cpu->second == parent->second;
    const Path above =
        shares_cores && !settings.tenant.empty() ? parent->second / tenant : parent->second;
    std::ranges::move(host.is_unified ? unified : legacy,
                      std::back_inserter(settings_[above / name]));
  };
  const std::string memory = std::to_string(needs.limits.memory + files_in_memory(needs));
  limit("memory", {{"memory.max", memory}, {"memory.swap.max", memory}},
        {{"memory.limit_in_bytes", memory}, {"memory.memsw.limit_in_bytes", memory}});
  // Microseconds in each period, which is 100 ms in a new cgroup.
  const std::string quota = std::to_string(needs.limits.cpu * 100);
  limit("cpu", {{"cpu.max", quota}}, {{"cpu.cfs_quota_us", quota}});
  const std::string threads = std::to_string(needs.limits.threads);
  limit("pids", {{"pids.max", threads}}, {{"pids.max", threads}});
  const std::uint64_t disk_rate = settings.disk_rate;
  if (const auto disk = disk_rate == 0 ? std::nullopt : disk_under(needs.folder)) {
    const std::string rate = fmt::format("{} {}", *disk, disk_rate);
    limit("io", {{"io.max", fmt::format("{0} rbps={1} wbps={1}", *disk, disk_rate)}},
          {{"blkio.throttle.read_bps_device", rate}, {"blkio.throttle.write_bps_device", rate}});
  }
}

std::vector<Path> Cgroups::folders() const {
  std::vector<Path> folders;
  folders.reserve(settings_.size());
  for (const auto& [folder, settings] : settings_) folders.push_back(folder);
  return folders;
}

Result<void> Cgroups::create() {
  for (const auto& [folder, settings] : settings_) {
    TRY(make_cgroup(folder));
    for (const auto& [file, value] : settings) {
      Result<void> set = set_control(folder / file, value);
      if (!set && !may_be_refused(file)) return set;
    }
    if (Hierarchies::of_host().is_unified) {
      birthplace_ = TRY(Fd::open(folder, O_RDONLY | O_DIRECTORY));
    } else {
      task_lists_.push_back(TRY(Fd::open(folder / "tasks", O_WRONLY)));
    }
  }
  return {};
}

bool Cgroups::join() const {
  return std::ranges::all_of(task_lists_,
                             [](const Fd& list) { return ::write(list.get(), "0", 1) == 1; });
}

}  // namespace unclone::jail
