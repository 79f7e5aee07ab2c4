// The sandboxes that run on this host.
#pragma once

#include <map>

#include "service/resident.h"

namespace unclone::service {

class Roster {
 public:
  using Entries = std::map<SandboxId, std::shared_ptr<Resident>>;

  /// Stops the sandbox's earlier VM, if it has one. With a null `resident` it then has none.
  /// That VM's folder goes when the result does.
  std::optional<WorkFolder> replace(const SandboxId& id, std::shared_ptr<Resident> resident,
                                    const Error& cause = {});
  /// For a sandbox that is removed.
  void forget(const SandboxId& id);

  std::shared_ptr<Resident> find(const SandboxId& id);
  Entries all();

  /// The end of the console's output, over all the VMs that the sandbox has had under this daemon.
  /// It is never stored, as it may hold anything.
  std::string console(const SandboxId& id);

 private:
  std::mutex mutex_;
  Entries residents_;
  std::map<SandboxId, std::string> past_consoles_;
};

}  // namespace unclone::service
