// A process that is assumed to be hostile, and all that confines it.
//
// With root's powers it gets a user, namespaces, a root and cgroups of its own. Without them it
// gets the namespaces and the root, in a user namespace, or failing that Landlock. Either way it
// has no capabilities on the host, none of our environment, and an allow list of system calls.
#pragma once

#include <optional>

#include "base/process/child.h"
#include "jail/claim.h"
#include "jail/needs.h"
#include "jail/settings.h"

namespace unclone::jail {

class Cell {
 public:
  /// The command's program must be given by its path, and its descriptors must be below 31 and
  /// lead to no folder. Its own filter holds as well. It is the first process of its PID namespace,
  /// so no signal but SIGKILL is sure to end it.
  static Result<Cell> start(Command command, Needs needs, const Settings& settings);
  /// Confines nothing, but for entering Needs::name_space. It has its links, lifeline and gate.
  static Result<Cell> start_unconfined(Command command, const Needs& needs);

  /// Takes over a process that an earlier owner left working in `folder`, if it is noted there, or
  /// in a cell that was made for that folder, or else if `is_it` says so.
  static std::optional<Cell> adopt(pid_t pid, const Path& folder,
                                   const std::function<bool()>& is_it);

  pid_t pid() const { return process_.pid(); }
  uid_t user() const;
  Child& process() { return process_; }
  /// Its kSocketFolder, as a path descriptor.
  Result<Fd> socket_folder() const;

 private:
  Cell(std::optional<Claim> claim, Child process)
      : claim_(std::move(claim)), process_(std::move(process)) {}

  /// Outlives the process.
  std::optional<Claim> claim_;
  Child process_;
};

}  // namespace unclone::jail
