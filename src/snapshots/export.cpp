#include "snapshots/export.h"

#include <fcntl.h>

#include "base/digest.h"
#include "base/template_reference.h"
#include "snapshots/coverage.h"
#include "snapshots/parts.h"
#include "snapshots/secret_hits.h"
#include "snapshots/sweep.h"
#include "store/export/reader.h"
#include "store/export/writer.h"
#include "wire/codec.h"

namespace unclone::snapshots {
namespace {

using catalog::SnapshotRecord;

/// Lays all the parts of an object over one another.
class Flattener final : public store::ObjectWriter {
 public:
  Flattener(PieceSink sink, std::function<Result<void>(std::uint64_t)> on_size)
      : sink_(std::move(sink)), on_size_(std::move(on_size)) {}
  Result<void> begin_part(std::string /*name*/, std::uint64_t size) override {
    return on_size_(size);
  }
  Result<void> add(std::uint64_t offset, std::string_view bytes) override {
    return sink_(offset, bytes);
  }

 private:
  PieceSink sink_;
  std::function<Result<void>(std::uint64_t)> on_size_;
};

Result<void> check_may_leave(const SnapshotRecord& record) {
  if (!record.stored) return record.id().missing();
  if (record.occasion == catalog::Occasion::park) {
    return fail(Fault::refused, "snapshot {} is a parked sandbox's; export a checkpoint of it",
                record.id());
  }
  if (!record.policy.copyable)
    return fail(Fault::refused, "snapshot {} has copyable = false", record.id());
  return {};
}

Result<std::string> expect_object(store::ExportReader& reader, std::string_view name) {
  std::optional<store::ExportedObject> object = TRY(reader.next());
  if (object && object->name == name) return std::move(object->description);
  return fail(Fault::damaged, "the file lacks its {}", name);
}

Result<void> import_layer(Repository& repository, store::ExportReader& reader,
                          const std::string& digest) {
  TRY(expect_object(reader, "layer"));
  if (repository.layers.local.has(digest)) return {};
  const WorkFolder work = TRY(repository.settings.make_work_folder());
  const Fd file = TRY(Fd::open(work / "layer", O_RDWR | O_CREAT));
  Flattener into(std::bind_front(&Fd::write_at, &file), std::bind_front(&Fd::resize, &file));
  TRY(reader.copy_to(into));
  if (TRY(digest_sparse_file(file)) != digest)
    return fail(Fault::damaged, "a layer in the file fails its check");
  return repository.layers.local.add(work / "layer", digest, work);
}

Result<void> check_patch(const delta::Stack& patch, std::uint64_t memory) {
  const auto is_pages = [](const Extent& run) {
    return (run.offset | run.length) % kPageSize == 0;
  };
  if (patch.deltas.empty() ||
      (patch.size() == memory && std::ranges::all_of(patch.held(), is_pages)))
    return {};
  return fail(Fault::damaged, "its changed pages are not pages of its memory");
}

Result<SnapshotRecord> import_and_record(Repository& repository, store::ExportReader& reader,
                                         const std::string& tenant, bool allow_secrets) {
  const auto foreign = TRY(wire::decode<SnapshotRecord>(TRY(expect_object(reader, "snapshot"))));
  SnapshotRecord record = TRY(record_for_import(foreign, tenant));
  if (!record.manifest.secrets.empty() && foreign.tenant != tenant && !allow_secrets) {
    return fail(
        Fault::refused,
        "the snapshot holds a secret of tenant {}; to give it to {}, add --allow-secrets:{}",
        printable(foreign.tenant.substr(0, 64)), tenant, describe(record.manifest.secrets));
  }
  const catalog::Blueprint& blueprint = record.manifest.blueprint;
  PartsReader parts(repository.settings.work_folder());
  TRY(reader.copy_to(parts));
  Snapshot snapshot = TRY(std::move(parts).finish(record.manifest));
  TRY(check_patch(snapshot.patch, blueprint.size.memory));

  auto hot = TRY(wire::decode<std::vector<Extent>>(TRY(expect_object(reader, "memory"))));
  if (!std::ranges::is_sorted(hot, {}, &Extent::end)) hot.clear();
  vmm::VerifiedImage image =
      TRY(vmm::VerifiedImage::assemble(blueprint.size.memory, [&](const PieceSink& sink) {
        Flattener into(sink, [](std::uint64_t /*size*/) { return Result<void>(); });
        return reader.copy_to(into);
      }));
  snapshot.memory = std::make_shared<MemoryImage>(
      MemoryImage{record.manifest.memory, std::move(image), std::move(hot)});

  for (const std::string& digest : blueprint.disks()) TRY(import_layer(repository, reader, digest));
  if (TRY(reader.next())) return fail(Fault::damaged, "the file holds more than one snapshot");
  TRY(repository.layers.share(blueprint.disks()));
  // Its sizes and its lists are those of what has arrived, whatever the file says.
  snapshot.describe_content();
  record.manifest = snapshot.manifest;
  TRY(repository.storage.save(snapshot, record));
  TRY(catalog::add_snapshot(*repository.database, record));
  return record;
}

}  // namespace

Result<SnapshotRecord> record_for_import(const SnapshotRecord& foreign, const std::string& tenant) {
  if (foreign.expires.value_or(INT64_MAX) <= wall_clock_ms()) {
    return fail(Fault::refused, "the snapshot expired at {}", format_time(*foreign.expires));
  }
  catalog::Manifest manifest = foreign.manifest;
  TRY(image::check_size(manifest.blueprint.size));
  TRY(check_template_name(foreign.template_name));
  const auto is_digest = [](const std::string& digest) { return is_hex(digest, 64); };
  if (manifest.blueprint.layers.size() > kMostLayers ||
      !std::ranges::all_of(manifest.blueprint.disks(), is_digest)) {
    return fail(Fault::damaged, "the file's list of layers is malformed");
  }
  if (std::max(manifest.disk_used, manifest.own_memory) > 2048 * kGiB)
    return fail(Fault::damaged, "the file's sizes are larger than any sandbox's");
  manifest.id = SnapshotId::random();
  manifest.memory = MemoryId::random();
  manifest.memory_deltas.clear();
  manifest.disk_deltas.clear();
  manifest.uncovered = tidy_report(std::move(manifest.uncovered));
  for (catalog::SecretHit& hit : manifest.secrets)
    hit = {printable(hit.name), printable(hit.place), hit.is_variable};
  for (std::string* text : {&manifest.blueprint.compatibility, &manifest.blueprint.kernel,
                            &manifest.vmm, &manifest.processor}) {
    *text = printable(*text);
  }
  return SnapshotRecord{.tenant = tenant,
                        .occasion = catalog::Occasion::checkpoint,
                        .template_name = foreign.template_name,
                        .created = wall_clock_ms(),
                        .policy = {foreign.policy.max_live, foreign.policy.max_restores},
                        .restores = foreign.restores,
                        .manifest = std::move(manifest),
                        .expires = foreign.expires};
}

Result<Secret> export_snapshot(Repository& repository, const SnapshotRecord& record, const Fd& file,
                               bool allow_secrets) {
  TRY(check_may_leave(record));
  if (!record.manifest.secrets.empty() && !allow_secrets) {
    return fail(Fault::refused, "snapshot {} holds a secret; to export it, add --allow-secrets:{}",
                record.id(), describe(record.manifest.secrets));
  }
  Pins pins(repository.sweep_lock);
  TRY(pins.add_snapshot(record.manifest));
  const Snapshot snapshot = TRY(repository.storage.load(record));
  store::ExportWriter writer = TRY(store::ExportWriter::create(file));
  TRY(writer.add("snapshot", wire::encode(record),
                 std::bind_front(write_own_parts, std::cref(snapshot), catalog::Manifest())));
  // What the patch hides may have been a secret. A template has none, and its image stays whole,
  // so that the imports of its descendants share their chunks.
  const Extents hidden = snapshot.memory->is_of_template() ? Extents() : snapshot.patch.held();
  TRY(writer.add("memory", wire::encode(snapshot.memory->hot),
                 std::bind_front(write_memory_parts, std::cref(*snapshot.memory), hidden)));
  for (const std::string& digest : record.manifest.blueprint.disks()) {
    TRY(writer.add("layer", "", std::bind_front(write_layer, TRY(repository.layers.get(digest)))));
  }
  TRY(writer.finish());
  return writer.transfer_key();
}

Result<SnapshotRecord> import_snapshot(Repository& repository, const Fd& file, const Secret& key,
                                       const std::string& tenant, bool allow_secrets) {
  store::ExportReader reader = TRY(store::ExportReader::open(file, key));
  return with_sweep_after(
      repository, [&] { return import_and_record(repository, reader, tenant, allow_secrets); });
}

}  // namespace unclone::snapshots
