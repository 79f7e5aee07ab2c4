#include "service/steps/mounts.h"

#include <climits>

#include "catalog/templates.h"
#include "service/steps/host_folders.h"
#include "wire/mount_paths.h"

namespace unclone::service {

Result<std::string> check_mount_path(const std::string& given) {
  constexpr std::size_t kLongest = 1024;
  if (!given.starts_with('/')) return fail(Fault::invalid, "the path must be absolute");
  if (std::ranges::any_of(
          given, [](unsigned char byte) { return byte < ' ' || byte == 127 || byte == ':'; }))
    return fail(Fault::invalid, "the path cannot have a colon or a control character");
  std::string path;
  for (const std::string_view part : split(given, '/')) {
    if (part == "." || part == "..")
      return fail(Fault::invalid, "the path cannot have '.' or '..'");
    if (part.size() > NAME_MAX || given.size() > kLongest)
      return fail(Fault::invalid, "the path has up to {} bytes, and each part {}", kLongest,
                  NAME_MAX);
    path += fmt::format("/{}", part);
  }
  TRY(wire::check_is_free_for_mount(path));
  return path;
}

Failure Whereabouts::out_of_reach() const {
  return fail(Fault::unavailable, "{} is on node {}, which is out of reach", what, node);
}

Result<void> Whereabouts::check_choice(const std::string& chosen) const {
  if (chosen == node) return {};
  return fail(Fault::conflict, "{} is on node {}, so the sandbox must run there", what, node);
}

Whereabouts whereabouts_of(const VolumeRecord& volume) {
  return {volume.node, "volume " + volume.name};
}

Result<Whereabouts> whereabouts_of(catalog::Database& database, const SandboxRecord& sandbox) {
  std::optional<Whereabouts> first;
  for (const catalog::Mount& mount : sandbox.details.mounts) {
    Whereabouts place{sandbox.details.node, "the host folder for " + mount.path};
    if (!mount.is_host_folder())
      place = whereabouts_of(TRY(catalog::get_volume(database, mount.volume)));
    if (!first) first = place;
    if (place.node == first->node) continue;
    return fail(Fault::conflict,
                "a sandbox runs on one node, but {} is on node {} and {} is on node {}",
                first->what, first->node, place.what, place.node);
  }
  return first.value_or(Whereabouts());
}

Result<std::vector<catalog::Mount>> Mounts::plan(const std::string& tenant,
                                                 std::vector<catalog::Mount> asked,
                                                 bool may_mount_host_folders) const {
  for (auto mount = asked.begin(); mount != asked.end(); ++mount) {
    const std::string subject =
        fmt::format("the mount at '{}'", printable(mount->path.substr(0, 80)));
    mount->path = TRY(about(subject, check_mount_path(mount->path)));
    for (const catalog::Mount& earlier : std::span(asked.begin(), mount)) {
      if (wire::paths_overlap(earlier.path, mount->path))
        return fail(Fault::invalid, "the mounts at {} and {} overlap", earlier.path, mount->path);
    }
    if (!mount->is_host_folder()) {
      mount->volume = TRY(catalog::find_volume(database, tenant, mount->source)).id;
      continue;
    }
    if (!may_mount_host_folders) {
      return fail(Fault::denied,
                  "only the host's owner may mount a host folder, on the daemon's Unix socket and "
                  "with no key; use a volume");
    }
    // As for a create from its checkpoint.
    if (tenant != catalog::kOwner)
      return fail(Fault::denied,
                  "the sandbox would be tenant {}'s, so it cannot have a host folder", tenant);
    mount->source = TRY(check_host_folder(config, mount->source, mount->read_only));
  }
  return asked;
}

/// A call that is for another node's mounts gets here only if that node could not be given it.
Result<void> Mounts::check_is_here(const Whereabouts& place) const {
  return place.node == node_role.name ? Result<void>() : place.out_of_reach();
}

Result<volume::Mount> Mounts::open(const catalog::Mount& mount) const {
  if (!mount.is_host_folder()) {
    return volume::Mount{TRY(folders.open(TRY(catalog::get_volume(database, mount.volume)))),
                         mount.path, mount.read_only};
  }
  // The folder and the daemon's settings may have changed since the sandbox was made.
  const Result<Path> real = check_host_folder(config, mount.source, mount.read_only);
  if (!real) return fail(Fault::conflict, "{}", real.error().message);
  if (*real != mount.source)
    return fail(Fault::conflict, "the host folder {} now has a link in its path", mount.source);
  return volume::Mount{TRY(folders.open_host_folder(*real)), mount.path, mount.read_only};
}

Result<std::vector<volume::Mount>> Mounts::open_all(const SandboxRecord& sandbox) const {
  std::vector<volume::Mount> opened;
  opened.reserve(sandbox.details.mounts.size());
  if (!sandbox.details.mounts.empty()) TRY(check_is_here(TRY(whereabouts_of(database, sandbox))));
  for (const catalog::Mount& mount : sandbox.details.mounts) opened.push_back(TRY(open(mount)));
  return opened;
}

}  // namespace unclone::service
