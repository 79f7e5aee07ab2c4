// The sandboxes that run on this host.
#pragma once

#include <map>

#include "base/id.h"
#include "base/io/work_folder.h"
#include "service/state/instance.h"

namespace unclone::service {

class InstanceTable {
 public:
  using Entries = std::map<SandboxId, std::shared_ptr<Instance>>;

  /// Stops the sandbox's earlier VM, if it has one. With a null `instance` it then has none.
  /// That VM's folder goes when the result does.
  std::optional<WorkFolder> replace(const SandboxId& id, std::shared_ptr<Instance> instance,
                                    const Error& cause = {});
  /// For a sandbox that is removed.
  void forget(const SandboxId& id);

  std::shared_ptr<Instance> find(const SandboxId& id);
  Entries all();

  /// The end of the console's output, over all the VMs that the sandbox has had under this daemon.
  /// It is never stored, as it may hold anything.
  std::string console(const SandboxId& id);

 private:
  std::mutex mutex_;
  Entries instances_;
  std::map<SandboxId, std::string> past_consoles_;
};

}  // namespace unclone::service
