// A folder of named objects, encrypted and authenticated under one master key.
#pragma once

#include <functional>

#include "store/object_reader.h"
#include "store/object_writer.h"

namespace unclone::store {

class Store {
 public:
  /// Makes the master key on first use.
  static Result<Store> open(const Path& folder, const Path& key_file);

  /// `fill` adds the parts. The object is durable when this returns, and absent if it fails.
  Result<void> put(const std::string& name, std::string description,
                   const std::function<Result<void>(ObjectWriter&)>& fill) const;
  Result<ObjectReader> get(const std::string& name) const;

  /// A key for another purpose, which lasts as long as the master key.
  Secret derive_key(std::string_view purpose) const;

  bool has(const std::string& name) const;
  Result<std::vector<std::string>> names() const;
  Result<void> remove(const std::string& name) const;

 private:
  Store(Path folder, Secret master_key)
      : folder_(std::move(folder)), master_key_(std::move(master_key)) {}
  Path path_of(const std::string& name) const { return folder_ / "objects" / name; }

  Path folder_;
  Secret master_key_;
};

}  // namespace unclone::store
