#include "oci/image.h"

#include "base/digest.h"
#include "base/io/file.h"
#include "base/text/text.h"
#include "oci/bounds.h"
#include "oci/bundle.h"
#include "oci/flatten.h"
#include "oci/registry.h"
#include "wire/lifecycle.h"

namespace unclone::oci {
namespace {

/// Changed whenever the same image would be flattened to other files, so that caches miss.
constexpr std::string_view kFlatteningVersion = "1";

struct Source {
  Manifest manifest;
  std::function<Result<std::vector<Blob>>()> fetch_layers;
};

std::string path_in_layout(const Sha256& digest) {
  return "blobs/sha256/" + digest.hex();
}

Result<Manifest> describe(const Bundle& bundle, const Reference& reference) {
  const auto read = [&](std::string_view name) -> Result<std::string> {
    return about(shown(name), TRY(bundle.find(name)).text());
  };
  // Since Docker 25, `docker save` writes both.
  const Result<std::string> index = read("index.json");
  const Result<std::string> saved = read("manifest.json");
  if (saved && (!index || reference.transport == Reference::Transport::archive)) {
    return read_saved(*saved, reference.tag, read);
  }
  if (index) {
    const auto blob = [&](const Sha256& digest, const auto&...) {
      return read(path_in_layout(digest));
    };
    return read_layout(*index, reference.tag, {blob, blob});
  }
  for (const Error& error : {index.error(), saved.error()}) {
    if (error.fault != Fault::not_found) return Failure(error);
  }
  return fail(Fault::invalid, "not an image: it has neither index.json nor manifest.json");
}

Result<Source> open_local(const Reference& reference, const Access& access,
                          const WorkFolder& work) {
  const Bundle bundle = TRY(Bundle::open(reference.place, work, access.largest));
  Manifest manifest = TRY(describe(bundle, reference));
  std::vector<Blob> blobs;
  for (Layer& layer : manifest.layers) {
    // A manifest that is too large is refused for that, whether or not the blobs are there.
    if (layer.size > access.largest) return past_size_limit(access.largest);
    blobs.push_back(TRY(bundle.find(layer.packed ? path_in_layout(*layer.packed) : layer.file)));
    if (!layer.packed) layer.size = blobs.back().size;
  }
  return Source{std::move(manifest), [blobs] { return blobs; }};
}

Result<Source> open_remote(const Reference& reference, const Access& access, const WorkFolder& work,
                           const Progress& progress) {
  const Registry registry(TRY(RemoteName::parse(reference.place)), access, work);
  const Manifest manifest = TRY(registry.describe());
  return Source{manifest, [=] { return registry.download(manifest, progress); }};
}

Result<Source> open_source(const Reference& reference, const Access& access, const WorkFolder& work,
                           const Progress& progress) {
  Source source = TRY(reference.transport == Reference::Transport::registry
                          ? open_remote(reference, access, work, progress)
                          : open_local(reference, access, work));
  std::uint64_t left = access.largest;
  for (const Layer& layer : source.manifest.layers) {
    if (layer.size > left) return past_size_limit(access.largest);
    left -= layer.size;
  }
  return source;
}

}  // namespace

Result<Image> Image::open(const Reference& reference, const Access& access, const WorkFolder& work,
                          const Progress& progress) {
  const Progress tell = progress ? progress : [](Tell /*kind*/, std::string_view /*text*/) {};
  const std::string name = printable(reference.text());
  tell(Tell::detail, "reading " + name);
  const Source source = TRY(about(name, open_source(reference, access, work, tell)));

  Digest digest;
  digest.add_field(kFlatteningVersion).add_field(source.manifest.id.hex());
  for (const std::string_view pattern : wire::kPerMachineFiles) digest.add_field(pattern);
  Image image;
  image.digest_ = digest.finish();
  image.configuration_ = source.manifest.configuration;
  image.write_layer_ = [=, &work, largest = access.largest](const Path& file) -> Result<void> {
    const std::vector<Blob> blobs = TRY(about(name, source.fetch_layers()));
    const Result<void> written = flatten(source.manifest.layers, blobs, largest, work, tell, file);
    if (!written) best_effort(remove_tree(file));
    return about(name, written);
  };
  return image;
}

}  // namespace unclone::oci
