#include "store/export/writer.h"

#include "store/format.h"
#include "store/keys/cipher.h"
#include "store/part_rules.h"

namespace unclone::store {
namespace {

/// Gathers pieces into records, as single pages compress badly.
class RecordWriter final : public ObjectWriter {
 public:
  explicit RecordWriter(RecordStream& stream) : stream_(&stream) {}

  Result<void> begin_part(std::string name, std::uint64_t size) override {
    TRY(rules_.begin_part(name, size));
    TRY(flush());
    return stream_->write({RecordKind::part, std::move(name), size});
  }

  Result<void> add(std::uint64_t offset, std::string_view bytes) override {
    constexpr std::size_t kUsualContent = kMiB;
    TRY(rules_.add({offset, bytes.size()}));
    while (!bytes.empty()) {
      const std::string_view piece = bytes.substr(0, kUsualContent - record_.content.size());
      record_.pieces.push_back({offset, piece.size()});
      record_.content += piece;
      if (record_.content.size() == kUsualContent || record_.pieces.size() == kRecordPieces)
        TRY(flush());
      offset += piece.size();
      bytes.remove_prefix(piece.size());
    }
    return {};
  }

  Result<void> flush() {
    if (!record_.pieces.empty()) TRY(stream_->write(record_));
    record_.pieces.clear();
    record_.content.clear();
    return {};
  }

 private:
  RecordStream* stream_;
  PartRules rules_;
  Record record_{RecordKind::pieces};
};

}  // namespace

Result<ExportWriter> ExportWriter::create(const Fd& file) {
  Secret key = Secret::random(kKeySize);
  RecordStream stream = TRY(RecordStream::begin_writing(file, key));
  return ExportWriter(std::move(key), std::move(stream));
}

Result<void> ExportWriter::add(const std::string& name, std::string description, const Fill& fill) {
  TRY(check_object_name(name));
  if (description.size() > kRecordContent)
    return fail(Fault::too_large, "the description of {} is too large to export", name);
  TRY(stream_.write({.kind = RecordKind::object, .name = name, .content = std::move(description)}));
  RecordWriter writer(stream_);
  TRY(fill(writer));
  TRY(writer.flush());
  return stream_.write({RecordKind::object_end});
}

Result<void> ExportWriter::finish() {
  return stream_.write({RecordKind::file_end});
}

}  // namespace unclone::store
