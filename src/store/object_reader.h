// Reads one object. It distrusts the file: no byte is passed on before it has been authenticated.
#pragma once

#include "store/format.h"

namespace unclone::store {

class ObjectReader {
 public:
  static Result<ObjectReader> open(const Path& path, std::string_view name,
                                   const Secret& master_key);

  const std::string& description() const { return index_.description; }
  Result<const Part*> part(std::string_view name) const;
  /// Passes on the part's pieces in the order in which they were added.
  Result<void> read(const Part& part, const PieceSink& sink) const;
  /// Checks every chunk of every part.
  Result<void> verify() const;

 private:
  ObjectReader(Fd file, Secret key) : file_(std::move(file)), key_(std::move(key)) {}
  Result<void> read_index();
  Result<std::optional<std::string>> read_sealed(std::string_view context, Extent stored) const;

  Fd file_;
  Secret key_;
  Index index_;
};

}  // namespace unclone::store
