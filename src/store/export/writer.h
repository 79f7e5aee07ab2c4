// Writes objects to one encrypted file, which a key of its own opens. See format.h.
#pragma once

#include "store/export/format.h"
#include "store/object_writer.h"

namespace unclone::store {

class ExportWriter {
 public:
  /// `file` may be a pipe, and must outlive the writer. The caller makes it durable.
  static Result<ExportWriter> create(const Fd& file);

  /// 32 random bytes.
  const Secret& transfer_key() const { return transfer_key_; }

  /// For a stored object, `fill` calls ObjectReader::copy_to. After a failure the file is useless.
  Result<void> add(const std::string& name, std::string description, const Fill& fill);
  /// Without this the file counts as truncated.
  Result<void> finish();

 private:
  ExportWriter(Secret transfer_key, RecordStream stream)
      : transfer_key_(std::move(transfer_key)), stream_(std::move(stream)) {}

  Secret transfer_key_;
  RecordStream stream_;
};

}  // namespace unclone::store
