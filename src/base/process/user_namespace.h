// User namespaces, in which an ordinary user has root's powers over what it makes there.
//
// This process never enters one. As their owner it has those powers from outside too.
#pragma once

#include <array>

#include "base/io/fd.h"

namespace unclone {

/// Keeps a process's user and group as they are, in a user namespace that it is about to make.
/// Nothing here allocates.
class OwnIds {
 public:
  OwnIds();
  /// For the first process in the new namespace.
  bool map() const;

 private:
  std::array<char, 32> users_{};
  std::array<char, 32> groups_{};
};

/// A network namespace that belongs to a new user namespace. Fails with Fault::denied on a host
/// that forbids this user to make one.
Result<Fd> make_network_without_root();

/// The user namespace to which `name_space` belongs, if that is one below this process's own.
Fd lower_owner_of(int name_space);

}  // namespace unclone
