#include "sandbox/layers.h"

#include <fcntl.h>

namespace unclone::sandbox {
namespace {

constexpr const char* kLayerPart = "disk";

Result<store::ObjectReader> open_stored_layer(const Host& host, const std::string& digest) {
  Result<store::ObjectReader> reader = host.shelf.store().get(layer_object(digest));
  if (reader || reader.error().fault != Fault::not_found) return reader;
  return fail(Fault::damaged, "the disk layer {} is missing from the store", digest);
}

Result<void> fetch_layer(Host& host, const std::string& digest) {
  const Fd turn =
      TRY(lock_file(host.settings.home / "locks" / ("layer-" + digest.substr(0, 2)), 2h));
  if (host.layers.has(digest)) return {};
  const store::ObjectReader reader = TRY(open_stored_layer(host, digest));
  const store::Part& part = *TRY(reader.part(kLayerPart));
  const WorkFolder work = TRY(host.make_work_folder());
  const Fd file = TRY(Fd::open(work / "layer", O_WRONLY | O_CREAT));
  TRY(file.resize(part.size));
  TRY(reader.read(part, std::bind_front(&Fd::write_at, &file)));
  return host.layers.add(work / "layer", digest, work);
}

Result<void> store_layer(Host& host, const std::string& digest) {
  const std::string name = layer_object(digest);
  // As a tenant of its own, it shares no chunk with anybody's.
  TRY(host.shelf.store().put(name, name, "",
                             std::bind_front(write_layer, TRY(host.layers.verified(digest)))));
  return {};
}

}  // namespace

std::string layer_object(const std::string& digest) {
  return "layer-" + digest;
}

bool has_layer(const Host& host, const std::string& digest) {
  // A store that is out of reach is no reason to build anything again.
  return host.layers.has(digest) ||
         (host.fleet && host.shelf.store().has(layer_object(digest)).value_or(true));
}

Result<Path> get_layer(Host& host, const std::string& digest) {
  Result<Path> file = host.layers.verified(digest);
  if (file || !host.fleet || file.error().fault != Fault::damaged) return file;
  if (host.layers.has(digest) && !host.layers.verified(digest)) TRY(host.layers.discard(digest));
  TRY(fetch_layer(host, digest));
  return host.layers.verified(digest);
}

Result<void> check_layer(Host& host, const std::string& digest) {
  Result<void> own = host.layers.check(digest);
  if (!host.fleet || (!own && own.error().fault != Fault::damaged)) return own;
  if (!own && host.layers.has(digest)) TRY(host.layers.discard(digest));
  Result<void> stored = open_stored_layer(host, digest).and_then(&store::ObjectReader::verify);
  if (stored || stored.error().fault != Fault::damaged || !own) return stored;
  return store_layer(host, digest);
}

Result<void> share_layers(Host& host, std::span<const std::string> digests) {
  if (!host.fleet) return {};
  for (const std::string& digest : digests) {
    if (!TRY(host.shelf.store().seems_whole(layer_object(digest)))) TRY(store_layer(host, digest));
  }
  return {};
}

Result<void> write_layer(const Path& file, store::ObjectWriter& writer) {
  const Fd layer = TRY(Fd::open(file, O_RDONLY));
  TRY(writer.begin_part(kLayerPart, TRY(layer.size())));
  return for_each_nonzero(layer, std::bind_front(&store::ObjectWriter::add, &writer));
}

}  // namespace unclone::sandbox
