#include "cli/doctor/checkup.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/io/file.h"
#include "base/process/child.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "cli/doctor/vmm_checkup.h"
#include "disk/disk.h"
#include "image/apt.h"
#include "image/base_root.h"
#include "jail/confinement.h"
#include "net/link.h"

namespace unclone::cli {
namespace {

using config::Settings;

Check check_tools() {
  std::vector<std::pair<std::string, std::string>> tools = {{"mmdebstrap", "mmdebstrap"},
                                                            {"mkfs.erofs", "erofs-utils"},
                                                            {"mke2fs", "e2fsprogs"},
                                                            {"apt-get", "apt"},
                                                            {"dpkg-deb", "dpkg"},
                                                            {"fakeroot", "fakeroot"},
                                                            {"skopeo", "skopeo"},
                                                            {"tar", "tar"},
                                                            {"depmod", "kmod"}};
  if (::geteuid() != 0) tools.emplace_back("newuidmap", "uidmap");
  std::vector<std::string> packages;
  for (const auto& [program, package] : tools) {
    if (!find_program(program)) packages.push_back(package);
  }
  if (!path_exists(image::kDebianKeyring)) packages.emplace_back("debian-archive-keyring");
  if (packages.empty()) return {"tools", Health::ok, "all that builds images is installed"};
  return {"tools", Health::missing, "building images needs " + join(packages, ", "),
          "sudo apt-get install " + join(packages, " ")};
}

Check check_kernel() {
  utsname names{};
  ::uname(&names);
  const std::string release = std::data(names.release);
  std::vector<std::string_view> parts = split(release, '.');
  parts.resize(2);
  const std::pair version(parse_number<int>(parts[0]).value_or(0),
                          parse_number<int>(parts[1]).value_or(0));
  if (version < std::pair(5, 11)) {
    return {"kernel", Health::missing, "Linux " + release + " is older than 5.11",
            "install a newer kernel"};
  }
  const int scope =
      parse_number<int>(trim(read_file("/proc/sys/kernel/yama/ptrace_scope").value_or("")))
          .value_or(0);
  if (scope > (::geteuid() == 0 ? 2 : 1)) {
    return {"kernel", Health::missing,
            "Yama forbids reading a guest's memory, which a capture does",
            "sudo sysctl kernel.yama.ptrace_scope=1"};
  }
  return {"kernel", Health::ok, "Linux " + release};
}

Check check_folder(const std::string& id, const Path& folder, const char* variable) {
  constexpr std::uint64_t kEnough = 2 * kGiB;
  Path existing = folder;
  while (!path_exists(existing) && existing.has_relative_path()) existing = existing.parent_path();
  const std::string fix = fmt::format("export {}=ANOTHER-FOLDER", variable);
  std::error_code error;
  const std::uint64_t free = std::filesystem::space(existing, error).available;
  if (error || !std::filesystem::is_directory(existing, error) ||
      ::access(existing.c_str(), W_OK) != 0) {
    return {id, Health::missing, fmt::format("cannot write to {}", folder), fix};
  }
  const std::string detail = fmt::format("{} has {} free", folder, format_size(free));
  return free < kEnough ? Check{id, Health::weak, detail, fix} : Check{id, Health::ok, detail};
}

/// Whether the device is dm-crypt's, or stands on none but those.
bool is_encrypted(const Path& device) {
  if (read_file(device / "dm" / "uuid").value_or("").starts_with("CRYPT-")) return true;
  const auto below = list_folder(device / "slaves").value_or(std::vector<std::string>());
  return !below.empty() && std::ranges::all_of(below, [&](const std::string& name) {
    return is_encrypted(device / "slaves" / name);
  });
}

Check check_swap() {
  const std::string table = read_file("/proc/swaps").value_or("");
  std::vector<std::string> exposed;
  for (const std::string_view line : split(table, '\n')) {
    const std::string name(line.substr(0, line.find_first_of(" \t")));
    if (!name.starts_with('/') || name.starts_with("/dev/zram")) continue;
    struct stat status{};
    ::stat(name.c_str(), &status);
    const dev_t device = S_ISBLK(status.st_mode) ? status.st_rdev : status.st_dev;
    if (!is_encrypted(fmt::format("/sys/dev/block/{}:{}", major(device), minor(device))))
      exposed.push_back(name);
  }
  if (exposed.empty()) return {"swap", Health::ok, "none that is not encrypted"};
  return {"swap", Health::weak,
          fmt::format("{} is not encrypted, and guests' memory may be written there",
                      join(exposed, ", ")),
          "sudo swapoff " + join(exposed, " ")};
}

Check check_network() {
  if (const std::optional<std::string>& obstacle = net::Links::obstacle()) {
    return {"network", Health::weak, "guests have no egress, as " + *obstacle,
            "run unclone as root, or let this user make user namespaces and open /dev/net/tun"};
  }
  if (!net::Links::why_relayed())
    return {"network", Health::ok, "each sandbox has a namespace and a TAP"};
  return {"network", Health::ok, "each sandbox has a user namespace, a TAP and a relay"};
}

Check check_confinement(const Settings& settings) {
  const std::vector<jail::Weakness> found = jail::weaknesses(settings.confinement, settings.home);
  if (found.empty())
    return {"confinement", Health::ok, "each VMM has a user, namespaces and cgroups of its own"};
  std::vector<std::string> all;
  std::ranges::transform(found, std::back_inserter(all), &jail::Weakness::what);
  return {"confinement", found.front().stops_everything ? Health::missing : Health::weak,
          join(all, "; "), found.front().fix};
}

Check check_disks(const Settings& settings) {
  // The home may not exist yet, and is not made for this.
  std::error_code ignored;
  const Path work = path_exists(settings.work_folder())
                        ? settings.work_folder()
                        : std::filesystem::temp_directory_path(ignored) /
                              fmt::format("unclone-doctor-{}", to_hex(random_bytes(8)));
  const std::optional<std::string> obstacle = disk::obstacle_to_serving(work, settings.confinement);
  if (work != settings.work_folder()) best_effort(remove_tree(work));
  if (!obstacle)
    return {"disks", Health::ok, "a fork or checkpoint copies no disk, and forks share theirs"};
  return {"disks", Health::weak,
          fmt::format("{}; so each fork, checkpoint and rollback copies all that a sandbox has "
                      "written, which can take seconds for each GiB, and pauses it meanwhile",
                      *obstacle),
          "sudo modprobe fuse, and let this user open /dev/fuse and make user namespaces"};
}

Check check_base(const Settings& settings) {
  if (image::Cache(settings.cache).has(image::base_root_name()))
    return {"base", Health::ok, "its image is built"};
  return {"base", Health::weak, "its image will be built on first use", "unclone run base -- true"};
}

}  // namespace

std::vector<Check> check_host(const Settings& settings) {
  std::vector<Check> checks = check_vmms(settings);
  checks.insert(
      checks.end(),
      {check_kernel(), check_swap(), check_network(), check_confinement(settings),
       check_disks(settings), check_tools(), check_folder("home", settings.home, "UNCLONE_HOME"),
       check_folder("cache", settings.cache, "UNCLONE_CACHE"), check_base(settings)});
  return checks;
}

}  // namespace unclone::cli
