// The calls that give a guest its secrets, and that find who has kept one.
#pragma once

#include "wire/lifecycle.h"

namespace unclone::wire {

inline constexpr const char* kSecretsFolder = "/run/secrets";

/// Stored, sealed: fields may only be appended.
struct SecretFile {
  std::string name;
  Secret value;
  /// Empty for root.
  std::string owner;
  std::uint32_t mode = 0400;
};

/// Makes these the guest's secrets, and withdraws all others. A Quiesce withdraws them too.
struct PlaceSecrets {
  static constexpr Kind kKind = Kind::place_secrets;
  using Reply = Done;

  std::vector<SecretFile> secrets;
};

struct Holder {
  std::uint64_t frame = 0;
  std::int32_t pid = 0;
  std::string program;
  /// In the place of a process: a file that is only in memory.
  std::string file;
  /// The process has on_clone = "restart".
  bool restarts = false;
};

struct Holders {
  std::vector<Holder> holders;
};

/// The processes that have these pages of physical memory mapped.
struct FindHolders {
  static constexpr Kind kKind = Kind::find_holders;
  using Reply = Holders;

  std::vector<std::uint64_t> frames;
  /// Also the files that have them, and which processes restart. That takes longer.
  bool in_detail = false;
};

}  // namespace unclone::wire
