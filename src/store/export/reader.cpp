#include "store/export/reader.h"

#include "store/format.h"
#include "store/part_rules.h"

namespace unclone::store {
namespace {

class Discard final : public ObjectWriter {
 public:
  Result<void> begin_part(std::string /*name*/, std::uint64_t /*size*/) override { return {}; }
  Result<void> add(std::uint64_t /*offset*/, std::string_view /*bytes*/) override { return {}; }
};

Failure malformed_export(std::string_view why) {
  return fail(Fault::damaged, "the export file is malformed: {}", why);
}

Result<void> blame_export(const Result<void>& checked) {
  if (!checked) return malformed_export(checked.error().message);
  return {};
}

Result<void> copy_pieces(const Record& record, PartRules& rules, ObjectWriter& writer) {
  std::string_view rest = record.content;
  for (const Extent& piece : record.pieces) {
    if (piece.length > rest.size()) return malformed_export("a piece has no content");
    TRY(blame_export(rules.add(piece)));
    TRY(writer.add(piece.offset, rest.substr(0, piece.length)));
    rest.remove_prefix(piece.length);
  }
  if (!rest.empty()) return malformed_export("content belongs to no piece");
  return {};
}

}  // namespace

Result<ExportReader> ExportReader::open(const Fd& file, const Secret& transfer_key) {
  return ExportReader(TRY(RecordStream::begin_reading(file, transfer_key)));
}

Result<std::optional<ExportedObject>> ExportReader::next() {
  if (ended_) return std::nullopt;
  if (Discard discard; within_object_) TRY(copy_to(discard));
  Record record = TRY(stream_.read());
  if (record.kind == RecordKind::file_end) {
    TRY(stream_.expect_end());
    ended_ = true;
    return std::nullopt;
  }
  if (record.kind != RecordKind::object) return malformed_export("a record is out of place");
  TRY(blame_export(check_object_name(record.name)));
  within_object_ = true;
  return std::optional(ExportedObject{std::move(record.name), std::move(record.content)});
}

Result<void> ExportReader::copy_to(ObjectWriter& writer) {
  if (!std::exchange(within_object_, false))
    return fail(Fault::internal, "there is no exported object to copy");
  for (PartRules rules;;) {
    Record record = TRY(stream_.read());
    if (record.kind == RecordKind::object_end) return {};
    if (record.kind == RecordKind::pieces) {
      TRY(copy_pieces(record, rules, writer));
    } else if (record.kind == RecordKind::part) {
      TRY(blame_export(rules.begin_part(record.name, record.size)));
      TRY(writer.begin_part(std::move(record.name), record.size));
    } else {
      return malformed_export("a record is out of place");
    }
  }
}

}  // namespace unclone::store
