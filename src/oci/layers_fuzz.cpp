// An image's JSON, names and tars, and layers with any entries in any order.
#include <fcntl.h>

#include <array>

#include "base/io/file.h"
#include "base/text/text.h"
#include "oci/bounds.h"
#include "oci/bundle.h"
#include "oci/flatten.h"
#include "oci/manifest.h"
#include "oci/reference.h"
#include "oci/tree.h"

namespace unclone::oci {
namespace {

void check_folder(const Node& folder, std::size_t depth) {
  if (depth > kDeepestPath) std::abort();
  for (const auto& [name, node] : folder.children) {
    if (name.empty() || name == "." || name == ".." || name.size() > kLongestName ||
        name.find('/') != std::string::npos || (!node->is_folder() && !node->children.empty())) {
      std::abort();
    }
    check_folder(*node, depth + 1);
  }
}

/// Each byte is a piece of a path, or ends a path, an entry or a layer.
void try_layers(std::string_view bytes) {
  constexpr std::array<std::string_view, 8> kPieces = {"a/", "b/",  "../",  "./",
                                                       "/",  "a/b", ".wh.", ".wh..wh..opq"};
  Allowance allowance(kMiB);
  Tree tree(allowance);
  std::deque<Entry> layer;
  std::string path;
  std::string target;
  for (const char byte : bytes) {
    const unsigned code = static_cast<unsigned char>(byte) % 14;
    if (code < kPieces.size()) path += kPieces.at(code);
    if (code == 8) target = std::exchange(path, {});
    if (code == 9) layer.push_back({std::exchange(path, {})});
    if (code == 10) layer.push_back({std::exchange(path, {}), "", {.mode = S_IFREG}});
    if (code == 11) layer.push_back({std::exchange(path, {}), target});
    if (code == 12) {
      layer.push_back({std::exchange(path, {}), "", {.mode = S_IFLNK, .target = target}});
    }
    if (code == 13) best_effort(tree.add_layer(std::exchange(layer, {})));
  }
  best_effort(tree.add_layer(std::move(layer)));
  check_folder(tree.root(), 0);
}

void try_json(const std::string& text) {
  const auto same = [&](const auto&...) -> Result<std::string> { return text; };
  best_effort(read_manifest(text, {same, same}));
  best_effort(read_layout(text, "", {same, same}));
  best_effort(read_saved(text, "a", same));
  best_effort(read_saved(R"([{"Config":"c"}])", "", same));
}

/// Makes an image's documents from forms, in which '<' and '>' enclose values and '#' stands for a
/// digest. One value among all the forms is replaced. Chance would never get past the digests.
class Forms {
 public:
  Forms(int place, std::string_view value) : place_(place), value_(value) {}

  std::string fill(std::string_view form, std::string_view digested) {
    std::string text;
    int hidden = 0;
    for (const char letter : form) {
      if (hidden > 0) {
        if (letter == '<') ++hidden;
        if (letter == '>') --hidden;
      } else if (letter == '<' && place_-- == 0) {
        text += value_;
        hidden = 1;
      } else if (letter == '#') {
        text += Sha256::of(digested).text();
      } else if (letter != '<' && letter != '>') {
        text += letter;
      }
    }
    return text;
  }

  bool replaced_one() const { return place_ < 0; }

 private:
  int place_;
  std::string_view value_;
};

void check_manifest(const Manifest& manifest, std::string_view configuration) {
  if (manifest.id != Sha256::of(configuration)) std::abort();
  for (const Layer& layer : manifest.layers) {
    if (layer.packed.has_value() != manifest.digest.has_value()) std::abort();
  }
  for (const std::string& entry : manifest.configuration.environment) {
    const std::size_t equals = entry.find('=');
    if (equals == 0 || equals == std::string::npos || entry.find('\0') != std::string::npos) {
      std::abort();
    }
  }
}

/// The first byte says which value the rest replaces. Past the last, the image is a good one.
void try_documents(std::string_view bytes) {
  if (bytes.empty()) return;
  Forms forms(static_cast<unsigned char>(bytes.front()) % 48, bytes.substr(1));
  const std::string configuration =
      forms.fill(R"({"os":<"linux">,"architecture":"amd64","rootfs":<{"diff_ids":<[<"#">]>}>,)"
                 R"("config":<{"User":<"a">,"Env":<[<"A=b">]>,"Cmd":<[<"c">]>}>})",
                 "");
  const std::string manifest =
      forms.fill(R"({"config":<{"digest":<"#">,"urls":<[]>}>,"layers":<[<{"digest":<"#">,)"
                 R"("size":<1>,"mediaType":<"application/vnd.oci.image.layer.v1.tar">}>]>})",
                 configuration);
  const std::string index = forms.fill(
      R"({"manifests":<[<{"digest":<"#">,"platform":<{"os":<"linux">,"variant":<"v1">,)"
      R"("architecture":"amd64"}>,"annotations":<{"io.containerd.image.name":<"a">}>}>]>})",
      manifest);
  const std::string saved = forms.fill(
      R"([<{"Config":<"c">,"RepoTags":<[<"a">]>,"Layers":<[<"l">]>,"LayerSources":<{}>}>])", "");

  const auto give_manifest = [&](const auto&...) -> Result<std::string> { return manifest; };
  const auto give_config = [&](const auto&...) -> Result<std::string> { return configuration; };
  for (const Result<Manifest>& read : {read_manifest(index, {give_manifest, give_config}),
                                       read_layout(index, "a", {give_manifest, give_config}),
                                       read_saved(saved, "a", give_config)}) {
    if (read) {
      check_manifest(*read, configuration);
    } else if (!forms.replaced_one()) {
      std::abort();
    }
  }
}

/// Each line is a member: some fields of its header, each before a comma, and then its content.
/// Chance would never find a header's checksum.
std::string tar_from(std::string_view lines) {
  constexpr std::size_t kBlock = 512;
  constexpr std::size_t kChecksumAt = 148;
  // The places and lengths of the type, name, target, size, mode, owner, time and major number.
  constexpr auto kFields = std::to_array<std::pair<std::size_t, std::size_t>>(
      {{156, 1}, {0, 100}, {157, 100}, {124, 12}, {100, 8}, {108, 8}, {136, 12}, {329, 8}});
  std::string tar;
  for (std::string_view line : split(lines, '\n')) {
    std::string header(kBlock, '\0');
    header.replace(257, 5, "ustar").replace(263, 2, "00").replace(kChecksumAt, 8, 8, ' ');
    for (const auto& [at, length] : kFields) {
      const std::string_view field = line.substr(0, line.find(','));
      field.copy(&header[at], length);
      line.remove_prefix(std::min(line.size(), field.size() + 1));
    }
    unsigned sum = 0;
    for (const unsigned char byte : header) sum += byte;
    tar.append(header.replace(kChecksumAt, 7, fmt::format("{:07o}", sum))).append(line);
    tar.resize((tar.size() + kBlock - 1) / kBlock * kBlock);
  }
  return tar.append(2 * kBlock, '\0');
}

/// As an archive, and as a layer. Whatever is wrong with it must not count as the host's failure.
Result<void> try_tar(const std::string& tar) {
  const WorkFolder work =
      TRY(WorkFolder::create(std::filesystem::temp_directory_path() / "unclone-fuzz"));
  TRY(write_file(work / "tar", tar));
  if (const Result<Bundle> bundle = Bundle::open(work / "tar", work, kMiB)) {
    best_effort(bundle->find("a").and_then([](const Blob& member) { return member.text(); }));
  }
  Fd file = TRY(Fd::open(work / "tar", O_RDONLY));
  const std::array blobs = {TRY(Blob::whole(std::move(file)))};
  const std::array layers = {Layer{.unpacked = Sha256::of(tar), .size = tar.size()}};
  const Progress quiet = [](Tell /*kind*/, std::string_view /*text*/) {};
  const Result<void> written = flatten(layers, blobs, kMiB, work, quiet, work / "layer");
  if (!written && written.error().fault == Fault::internal) std::abort();
  return {};
}

void try_references(const std::string& text) {
  for (const char* const start : {"docker://", "oci:"}) {
    const Result<Reference> first = Reference::parse(start + text, "/a:b");
    if (!first || first->text().size() > kLongestPath) continue;
    const Result<Reference> second = Reference::parse(first->text(), "/");
    if (!second || second->place != first->place || second->tag != first->tag) std::abort();
  }
}

}  // namespace
}  // namespace unclone::oci

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const std::string text(data, size);
  unclone::oci::try_layers(text);
  unclone::oci::try_json(text);
  unclone::oci::try_documents(text);
  unclone::oci::try_references(text);
  // Writing a file system is slow, so most inputs are spared it.
  if (size > 0 && text.front() % 8 == 0) {
    unclone::best_effort(unclone::oci::try_tar(unclone::oci::tar_from(text.substr(1))));
  }
  return 0;
}
