// Reads an export file from start to end. It distrusts the file, and also whoever had its key.
#pragma once

#include <optional>

#include "store/export/format.h"
#include "store/object_writer.h"

namespace unclone::store {

struct ExportedObject {
  /// Valid as the name of an object, but chosen by the file's author.
  std::string name;
  std::string description;
};

class ExportReader {
 public:
  /// `file` may be a pipe, and must outlive the reader. A wrong key gives Fault::denied.
  static Result<ExportReader> open(const Fd& file, const Secret& transfer_key);

  /// The next object, skipping the last one if it was not copied. Only when this returns nothing
  /// is the file known to be whole, so a caller must be ready to undo what it copied.
  Result<std::optional<ExportedObject>> next();
  /// Adds the parts of the object that `next` returned. They keep the rules of ObjectWriter.
  Result<void> copy_to(ObjectWriter& writer);

 private:
  explicit ExportReader(RecordStream stream) : stream_(std::move(stream)) {}

  RecordStream stream_;
  bool within_object_ = false;
  bool ended_ = false;
};

}  // namespace unclone::store
