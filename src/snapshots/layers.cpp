#include "snapshots/layers.h"

#include <fcntl.h>

namespace unclone::snapshots {
namespace {

constexpr const char* kLayerPart = "disk";

}  // namespace

Result<store::ObjectReader> LayerStore::open_shared(const std::string& digest) const {
  Result<store::ObjectReader> reader = shared_->get(layer_object(digest));
  if (reader || reader.error().fault != Fault::not_found) return reader;
  return fail(Fault::damaged, "the disk layer {} is missing from the store", digest);
}

Result<void> LayerStore::download(const std::string& digest) {
  const Fd guard = TRY(lock_file(settings_->locks_folder() / ("layer-" + digest.substr(0, 2)), 2h));
  if (local.has(digest)) return {};
  const store::ObjectReader reader = TRY(open_shared(digest));
  const store::Part& part = *TRY(reader.part(kLayerPart));
  const WorkFolder work = TRY(settings_->make_work_folder());
  const Fd file = TRY(Fd::open(work / "layer", O_WRONLY | O_CREAT));
  TRY(file.resize(part.size));
  TRY(reader.read(part, std::bind_front(&Fd::write_at, &file)));
  return local.add(work / "layer", digest, work);
}

Result<void> LayerStore::upload(const std::string& digest) {
  const std::string name = layer_object(digest);
  // As a tenant of its own, it shares no chunk with anybody's.
  TRY(shared_->put(name, name, "", std::bind_front(write_layer, TRY(local.verified(digest)))));
  return {};
}

std::string layer_object(const std::string& digest) {
  return "layer-" + digest;
}

bool LayerStore::has(const std::string& digest) const {
  // A store that is out of reach is no reason to build anything again.
  return local.has(digest) ||
         (shared_ != nullptr && shared_->has(layer_object(digest)).value_or(true));
}

Result<Path> LayerStore::get(const std::string& digest) {
  Result<Path> file = local.verified(digest);
  if (file || shared_ == nullptr || file.error().fault != Fault::damaged) return file;
  if (local.has(digest) && !local.verified(digest)) TRY(local.discard(digest));
  TRY(download(digest));
  return local.verified(digest);
}

Result<void> LayerStore::check(const std::string& digest) {
  Result<void> own = local.check(digest);
  if (shared_ == nullptr || (!own && own.error().fault != Fault::damaged)) return own;
  if (!own && local.has(digest)) TRY(local.discard(digest));
  Result<void> stored = open_shared(digest).and_then(&store::ObjectReader::verify);
  if (stored || stored.error().fault != Fault::damaged || !own) return stored;
  return upload(digest);
}

Result<void> LayerStore::share(std::span<const std::string> digests) {
  if (shared_ == nullptr) return {};
  for (const std::string& digest : digests) {
    if (!TRY(shared_->seems_whole(layer_object(digest)))) TRY(upload(digest));
  }
  return {};
}

Result<void> write_layer(const Path& file, store::ObjectWriter& writer) {
  const Fd layer = TRY(Fd::open(file, O_RDONLY));
  TRY(writer.begin_part(kLayerPart, TRY(layer.size())));
  return for_each_nonzero(layer, std::bind_front(&store::ObjectWriter::add, &writer));
}

}  // namespace unclone::snapshots
