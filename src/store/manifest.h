// An object's manifest and its key, to and from the back end.
#pragma once

#include "store/format.h"

namespace unclone::store {

struct Vault;

struct Manifest {
  Inventory inventory;
  std::string locked_contents;
};

/// Authenticates all of it, without the object's key.
Result<Manifest> load_manifest(Vault& vault, const std::string& name);
/// Returns the bytes written.
Result<std::uint64_t> save_manifest(Vault& vault, const std::string& name,
                                    const Manifest& manifest);

/// Fails with Fault::not_found if the object's key is gone.
Result<Contents> unlock_contents(Vault& vault, const std::string& name, const Manifest& manifest);
/// Fills in `manifest.locked_contents` under a new key, and saves that. Returns the bytes written.
Result<std::uint64_t> lock_contents(Vault& vault, const std::string& name, const Contents& contents,
                                    Manifest& manifest);

/// Changes `manifest.locked_contents`, under the key that it has.
Result<void> replace_description(Vault& vault, const std::string& name, std::string description,
                                 Manifest& manifest);

/// Destroys every key that an object of this name has had.
Result<void> destroy_keys(Vault& vault, const std::string& name);

/// Brings the index of chunks up to date with the manifests that there are.
Result<void> refresh_index(Vault& vault);

}  // namespace unclone::store
