// How this host runs sandboxes.
#pragma once

#include <optional>

#include "base/deadline.h"
#include "base/result.h"
#include "base/text/units.h"
#include "catalog/sql/postgres_connection.h"
#include "image/kernel.h"
#include "net/settings.h"
#include "store/settings.h"
#include "vmm/back_ends.h"

namespace unclone::config {

/// A command, if there is one, is run by the shell.
inline store::KeySource key_source(Path file, const std::string& command) {
  if (command.empty()) return {std::move(file), {}};
  return {{}, {"/bin/sh", "-c", command}};
}

struct FleetSettings {
  catalog::PostgresSettings database;
  Milliseconds lease_time = 15s;
};

struct Settings {
  // Paths in the home.
  Path work_folder() const { return home / "work"; }
  Path locks_folder() const { return home / "locks"; }
  Path catalog_file() const { return home / "catalog.db"; }
  Path layers_folder() const { return home / "layers"; }
  /// Holds the folders of the VMs that outlive their owner, and no others.
  Path vms_folder() const { return home / "vms"; }
  Path volumes_folder() const { return home / "volumes"; }
  Path daemon_lock() const { return home / "locks" / "daemon"; }
  /// Only the home of a fleet's node has one.
  Path watchdog_folder() const { return home / "warden"; }
  /// Only a home that was moved into a fleet has one.
  Path moved_mark() const { return home / "moved"; }

  /// For a VM that ends with its owner, or for work in progress.
  Result<WorkFolder> make_work_folder() const { return WorkFolder::create(work_folder()); }

  store::Settings store_settings() const {
    return {home / "store",
            key_source(master_key_file.empty() ? home / "master.key" : master_key_file,
                       master_key_command),
            s3};
  }

  /// All state. Only its owner may enter it.
  Path home;
  /// What was built from public packages.
  Path cache;
  vmm::Preference preference;
  /// Ten times what KVM needs on hardware. A KVM that is slower is no better than emulation.
  Milliseconds kvm_trial_time = 8s;
  image::KernelSource kernel;
  /// A restored guest's monotonic and boot clocks move on by the time that it spent in its
  /// snapshot.
  bool advance_clocks = false;
  /// The most VMMs that wait for a restore.
  std::uint32_t standby_vmms = 4;
  Milliseconds renewal_timeout = 20s;
  Milliseconds freeze_timeout = 10s;
  Milliseconds boot_timeout = 180s;
  /// Hands out a sandbox whose renewal failed twice, marked as degraded, instead of destroying it.
  bool tolerate_failed_renewal = false;
  /// False lets tenants share the bakes of a public template, unless its file says otherwise.
  bool bake_per_tenant = true;

  Path master_key_file;
  std::string master_key_command;
  /// Empty for a store in the home.
  std::optional<store::S3Settings> s3;
  /// Empty for a single host.
  std::optional<FleetSettings> fleet;
  /// Whether guests start before their memory has been loaded. By default they do with S3.
  std::optional<bool> stream;
  /// What a restore is not known to touch is fetched after this, so as not to compete with it.
  Milliseconds stream_delay = 3s;

  net::Settings network;
  jail::Settings confinement;

  /// The most that an image's files, or the files sent with a build, may hold.
  std::uint64_t max_image_size = 16 * kGiB;
  /// As "HOST:PORT".
  std::vector<std::string> insecure_registries;
  /// The registries that tenants' builds may pull from, as "HOST" or "HOST:PORT".
  std::vector<std::string> registries = {"docker.io",      "ghcr.io",           "quay.io",
                                         "gcr.io",         "mcr.microsoft.com", "public.ecr.aws",
                                         "registry.k8s.io"};
};

}  // namespace unclone::config
