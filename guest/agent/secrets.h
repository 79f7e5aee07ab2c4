// The files in /run/secrets. The agent itself keeps no copy of a value.
#pragma once

#include <set>

#include "wire/secrets.h"

namespace unclone::agent {

class Secrets {
 public:
  Result<void> place(std::span<const wire::SecretFile> secrets);

  /// Empties the files and leaves them, so that a program which holds one open finds its value
  /// there again if it is given back.
  Result<void> wipe();

  /// Removes those that were wiped and not given back.
  void remove_wiped();

 private:
  Result<void> put(const wire::SecretFile& secret) const;

  std::set<std::string> names_;
  bool are_wiped_ = false;
};

/// NamedLocks "VARIABLE=secret" into "VARIABLE=value", without the value's last line break.
Result<std::string> read_secret_variable(std::string_view entry);

}  // namespace unclone::agent
