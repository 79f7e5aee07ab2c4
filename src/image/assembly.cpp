#include "image/assembly.h"

#include <algorithm>

#include "base/io/file.h"
#include "base/text/text.h"
#include "jail/tool.h"

namespace unclone::image {
namespace {

constexpr const char* kLayerFile = "layer.erofs";

}  // namespace

Assembly::Assembly(const WorkFolder& work, BaseRoot base, jail::Settings confinement,
                   Progress progress)
    : work_(&work),
      folder_(work / "layer"),
      base_(std::move(base)),
      confinement_(std::move(confinement)),
      progress_(std::move(progress)) {}

Result<std::string> Assembly::run(std::vector<std::string> arguments,
                                  std::vector<Path> lent) const {
  return jail::run_in_cell({{.arguments = std::move(arguments)}, folder_, std::move(lent)},
                           confinement_, 1h);
}

Result<std::vector<Path>> Assembly::download(std::string_view names,
                                             std::string_view installed) const {
  const std::vector<std::string_view> words = split(names, ' ');
  const Apt apt = TRY(Apt::open(*work_ / "apt", base_.sources, installed, confinement_, progress_));
  return apt.download_with_dependencies(std::vector<std::string>(words.begin(), words.end()));
}

Result<void> Assembly::unpack(std::span<const Path> package_files, const std::string& into) const {
  constexpr const char* kScript = R"(mkdir -p "$0"
    for file; do
      dpkg-deb --fsys-tarfile "$file" |
        tar --extract --no-same-owner --keep-directory-symlink --directory "$0"
    done)";
  std::vector<std::string> arguments = {"bash", "-eo", "pipefail", "-c", kScript, into};
  arguments.insert(arguments.end(), package_files.begin(), package_files.end());
  TRY(run(std::move(arguments), {package_files.begin(), package_files.end()}));
  return {};
}

Result<void> Assembly::extract(std::string_view tar_archive, const std::string& into) const {
  const Path file = *work_ / "archive.tar";
  TRY(write_file(file, tar_archive));
  TRY(run({"mkdir", "-p", into}));
  TRY(run({"tar", "--extract", "--no-same-owner", "--file", file, "--directory", into}, {file}));
  return {};
}

Result<void> Assembly::compile_python(const std::string& root) const {
  const Path libraries = Path(root) / "usr/lib/x86_64-linux-gnu";
  TRY(run({"env", libraries / "ld-linux-x86-64.so.2", "--library-path", libraries,
           folder_ / root / "usr/bin/python3.13", "-I", "-S", "-m", "compileall", "-q",
           "--invalidation-mode=checked-hash", "-s", "tree", "-p", "/", kPythonPackages}));
  return {};
}

Result<void> Assembly::pack(const Path& image) const {
  TRY(run({"chmod", "-R", "u=rwX,go=rX", "tree"}));  // Whatever the host's umask is.
  TRY(run({"mkfs.erofs", "--quiet", "--all-root", kLayerFile, "tree"}));
  TRY(run({"find", "-mindepth", "1", "!", "-path", fmt::format("./{}", kLayerFile), "-delete"}));
  TRY(jail::reclaim(folder_));
  return publish(folder_ / kLayerFile, image);
}

std::string package_of(const Path& package_file) {
  const std::string name = package_file.filename();
  return name.substr(0, name.find('_'));
}

Result<std::vector<Path>> choose_packages(std::span<const Path> files, std::string_view names) {
  std::vector<Path> chosen;
  for (const std::string_view name : split(names, ' ')) {
    const auto file = std::ranges::find(files, name, package_of);
    if (file == files.end()) return fail(Fault::internal, "apt did not download {}", name);
    chosen.push_back(*file);
  }
  return chosen;
}

Result<BuiltLayer> get_layer(const Cache& cache, const ShippedLayer& layer,
                             const Progress& progress) {
  const auto build = [&](const Path& entry, const WorkFolder& work) -> Result<void> {
    const Assembly assembly(work, TRY(get_base_root(cache, progress)), cache.confinement(),
                            progress);
    progress(Tell::step, fmt::format("{} (once)", layer.doing));
    TRY(make_folders(assembly.folder()));
    TRY(layer.fill(assembly));
    TRY(assembly.pack(entry / kLayerFile));
    return note_digest(entry / kLayerFile);
  };
  const Path image = TRY(cache.get(layer.name, progress, build)) / kLayerFile;
  std::string digest = TRY(noted_digest(image));
  return BuiltLayer{image, std::move(digest)};
}

Result<void> discard_damaged_layer(const Cache& cache, const ShippedLayer& layer) {
  return cache.discard_if_damaged(layer.name, kLayerFile);
}

}  // namespace unclone::image
