// Named objects as encrypted, authenticated chunks, in a folder or on S3. See format.h.
//
// Stored data that is at fault gives Fault::damaged. A wrong master key or refused credentials give
// Fault::denied, a newer format Fault::conflict, and a service out of reach Fault::timeout.
#pragma once

#include <memory>
#include <span>

#include "store/chunks/garbage.h"
#include "store/object_reader.h"
#include "store/object_writer.h"
#include "store/put.h"
#include "store/settings.h"

namespace unclone::store {

/// Safe for several threads, and for several processes on the same data. Copies share their state.
class Store {
 public:
  /// Makes the key file and the key ring on first use.
  static Result<Store> open(const Settings& settings);

  /// Returns the bytes written. The object is durable when this returns, and is never there in
  /// part. It replaces one of the same name in one step. Chunks are shared only within `tenant`. A
  /// name has up to 128 letters, digits, '.', '_' and '-'.
  Result<std::uint64_t> put(const std::string& name, std::string_view tenant,
                            std::string description, const Fill& fill) const;
  /// For several calls of the next two, which then cost the same in a store of any size.
  Result<Survey> survey() const;
  Result<std::uint64_t> put(const Survey& survey, const NewObject& object) const;
  Result<bool> seems_whole(const Survey& survey, const std::string& name) const;

  Result<ObjectReader> get(const std::string& name) const;
  /// Replaces an object's description in one step, and reads no chunk. The caller must keep out
  /// collections. The object keeps its key, so one that is removed meanwhile stays unreadable.
  Result<void> describe(const std::string& name, std::string description) const;

  Result<bool> has(const std::string& name) const;
  /// Whether it opens, has all its packs at their length, and none in which damage was seen. This
  /// reads no chunk. In a bucket, only its key is read each time, and the rest every few minutes.
  Result<bool> seems_whole(const std::string& name) const;
  Result<std::vector<std::string>> names() const;
  /// Destroys the object's key, and then its manifest. A missing object is no error.
  Result<void> remove(const std::string& name) const;
  Result<void> remove_all(std::span<const std::string> names) const;

  /// Frees what no object needs. The caller must keep out `put` and other collections, in every
  /// process that uses the data. Reads and removals may go on.
  Result<Collected> collect_garbage() const;

  /// Replaces the key file with a new key. After a crash, the file still opens the store.
  Result<void> rotate_key() const;
  /// Changes to the key of `source`, whose file is made if it is missing. After a crash, either the
  /// old source or the new one opens the store.
  Result<void> rotate_key_to(const KeySource& source) const;

  /// For Settings::root_key.
  const Secret& root_key() const;

  /// A key for another purpose. It stays the same when the master key is rotated.
  Secret derive_key(std::string_view purpose) const;
  /// Encrypts a small value, which only the same store and `context` can unseal.
  Result<std::string> seal(std::string_view context, const Secret& value) const;
  Result<Secret> unseal(std::string_view context, std::string_view sealed) const;

 private:
  explicit Store(std::shared_ptr<Vault> vault) : vault_(std::move(vault)) {}

  std::shared_ptr<Vault> vault_;
};

}  // namespace unclone::store
