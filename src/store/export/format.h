// The export file.
//
//   "UNCLONEX"  version (1 byte)  salt (32)  key check (16)  checksum of those (16)
//   record ...          length (4, little-endian)  Record under zstd, then AES-256-GCM
//
// The records run: (object (part pieces...)... object_end)... file_end.
// Their key comes from the transfer key and the salt, and a record's nonce is its number. So one
// that is changed, moved, dropped or taken from another file fails its check.
#pragma once

#include <string>
#include <vector>

#include "base/io/sparse.h"
#include "base/secret.h"
#include "base/text/units.h"

namespace unclone::store {

/// The most content in one record, which also limits a description.
inline constexpr std::size_t kRecordContent = 4 * kMiB;
inline constexpr std::size_t kRecordPieces = 4096;

enum class RecordKind : std::uint8_t { object = 1, part, pieces, object_end, file_end };

struct Record {
  RecordKind kind{};
  std::string name;
  /// Of a part.
  std::uint64_t size = 0;
  std::vector<Extent> pieces;
  /// A description, or the pieces one after the other.
  std::string content;
};

/// One direction of a file's records. It borrows the file.
class RecordStream {
 public:
  static Result<RecordStream> begin_writing(const Fd& file, const Secret& transfer_key);
  static Result<RecordStream> begin_reading(const Fd& file, const Secret& transfer_key);

  Result<void> write(const Record& record);
  Result<Record> read();
  Result<void> expect_end() const;

 private:
  RecordStream(const Fd& file, Secret key) : file_(&file), key_(std::move(key)) {}
  std::string next_nonce();

  const Fd* file_;
  Secret key_;
  std::uint64_t count_ = 0;
};

}  // namespace unclone::store
