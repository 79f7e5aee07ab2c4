// The steps of Store::put.
#pragma once

#include <memory>

#include "store/hints.h"
#include "store/object_writer.h"
#include "store/survey.h"

namespace unclone::store {

struct NewObject {
  std::string name;
  /// Chunks are shared only within it.
  std::string tenant;
  std::string description;
  Fill fill;
  Hints hints;
};

/// Returns the bytes written.
Result<std::uint64_t> put_object(const std::shared_ptr<Vault>& vault, const Survey& survey,
                                 const NewObject& object);

}  // namespace unclone::store
