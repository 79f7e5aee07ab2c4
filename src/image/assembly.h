// The layers of the templates that come with this program.
//
// They are made on the host, from packages that are only unpacked. Installing packages in a VM
// takes an emulator many minutes, and brings along much that is never loaded.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "image/apt.h"
#include "image/base_root.h"
#include "image/recipe.h"

namespace unclone::image {

/// The folder in which a layer is put together. Only programs in a cell touch what is in it, and
/// the paths that they are given start there. What ends up in `tree` becomes the layer.
class Assembly {
 public:
  static constexpr const char* kPythonPackages = "tree/usr/lib/python3/dist-packages";

  Assembly(const WorkFolder& work, BaseRoot base, jail::Settings confinement, Progress progress);

  const Path& folder() const { return folder_; }
  const BaseRoot& base() const { return base_; }

  /// Returns its standard output. It may also read the host's files `lent`.
  Result<std::string> run(std::vector<std::string> arguments, std::vector<Path> lent = {}) const;

  /// The files of the packages `names`, a list with spaces, and of what they need that is not in
  /// `installed`, a status of dpkg's.
  Result<std::vector<Path>> download(std::string_view names, std::string_view installed = {}) const;
  /// Runs none of their scripts.
  Result<void> unpack(std::span<const Path> package_files, const std::string& into) const;
  Result<void> extract(std::string_view tar_archive, const std::string& into) const;

  /// Or each process would compile what it imports. `root` has the guest's Python and C library,
  /// whichever ones the host has.
  Result<void> compile_python(const std::string& root) const;

  Result<void> pack(const Path& image) const;

 private:
  const WorkFolder* work_;
  Path folder_;
  BaseRoot base_;
  jail::Settings confinement_;
  Progress progress_;
};

std::string package_of(const Path& package_file);
/// Those of `files` that are the packages `names`, a list with spaces.
Result<std::vector<Path>> choose_packages(std::span<const Path> files, std::string_view names);

struct ShippedLayer {
  /// Its entry in the cache. It changes with all that goes into the layer.
  std::string name;
  /// For whoever waits.
  std::string_view doing;
  Result<void> (*fill)(const Assembly&);
};

struct ShippedTemplate {
  Recipe recipe;
  /// Over those of `base`.
  std::vector<ShippedLayer> layers;
};

struct BuiltLayer {
  Path image;
  std::string digest;
};

Result<BuiltLayer> get_layer(const Cache& cache, const ShippedLayer& layer,
                             const Progress& progress);
Result<void> discard_damaged_layer(const Cache& cache, const ShippedLayer& layer);

}  // namespace unclone::image
