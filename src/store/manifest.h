// An object's manifest and its key, to and from the back end.
#pragma once

#include "store/chunks/chunk_index.h"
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
/// Fills in `manifest.locked_contents`.
Result<void> lock_contents(const Secret& key, const std::string& name, const Contents& contents,
                           Manifest& manifest);

Result<Secret> load_object_key(Vault& vault, const std::string& name, const std::string& key_id);
/// Returns the bytes written.
Result<std::uint64_t> save_object_key(Vault& vault, const std::string& name,
                                      const std::string& key_id, const Secret& key);

/// Changes `manifest.locked_contents`, under the key that it has.
Result<void> replace_description(Vault& vault, const std::string& name, std::string description,
                                 Manifest& manifest);

/// The key of an earlier object of that name opens no manifest, and is left to a collection.
Result<void> destroy_key(Vault& vault, const std::string& name);

/// Brings the index of chunks up to date with the manifests that there are.
Result<ChunkIndex::Census> refresh_index(Vault& vault);

}  // namespace unclone::store
