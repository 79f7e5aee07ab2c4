// What one host offers to sandboxes: its VMM, its images, its store and its catalog.
#pragma once

#include <memory>

#include "base/progress.h"
#include "catalog/database.h"
#include "image/cache.h"
#include "image/layers.h"
#include "net/link.h"
#include "sandbox/chosen_vmm.h"
#include "sandbox/shelf.h"
#include "vmm/vmm.h"

namespace unclone::sandbox {

/// Several processes may have the same home open.
struct Host {
  static Result<std::unique_ptr<Host>> open(const Settings& settings, const Progress& progress);

  /// Holds the folders of the VMs that outlive their owner, and no others.
  Path vms_folder() const { return settings.home / "vms"; }
  /// A folder for any other VM, or for work in progress.
  Result<WorkFolder> make_work_folder() const;
  /// The machine of a blueprint, with its layers verified.
  Result<vmm::Machine> machine_for(const catalog::Blueprint& blueprint);

  const Settings settings;
  const Progress progress;
  const image::Cache cache;
  ChosenVmm vmm;
  const std::unique_ptr<catalog::Database> database;
  image::Layers layers;
  Shelf shelf;
  net::Links links;
};

}  // namespace unclone::sandbox
