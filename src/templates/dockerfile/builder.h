// A VM in which buildah builds one Dockerfile. guest/builder/builder.sh is its other half.
#pragma once

#include "templates/base_image.h"
#include "templates/dockerfile/plan.h"
#include "vm/factory.h"

namespace unclone::templates::dockerfile {

/// Compilers and package managers need more than most templates have.
vmm::Size size_of_builder(const image::Recipe& recipe, std::uint64_t most_memory);
std::uint64_t disk_of_builder(const config::Settings& settings);

class Builder {
 public:
  /// The images are by their digests. `disk` is what an earlier builder saved, or empty.
  static Result<Builder> start(vm::Factory& vms, const image::Recipe& recipe,
                               const std::map<std::string, UnpackedImage>& images, const Path& disk,
                               const BuildOptions& options, const BuildCache& cache);

  /// Ends the call that is under way. Any thread may do this.
  void call_off() const { guest_.channel->close(BuildOptions::called_off()); }

  /// `context` has the files as they are to be in it.
  Result<void> prepare(const Plan& plan, std::vector<image::TreeEntry> context) const;
  /// A step that fails gives Fault::failed, and a message that starts with the step's line.
  Result<void> build(const Plan& plan, std::span<const std::string> arguments);
  /// Writes the result as oci::Image::write_layer does, and returns its configuration.
  Result<oci::Configuration> write_layer(const Path& file) const;
  /// Writes the steps that are done, for a later builder. This one is then of no more use.
  Result<void> save_disk(const Path& file) const;

 private:
  Builder(vm::Guest guest, const config::Settings& settings, const BuildOptions& options,
          const std::map<std::string, UnpackedImage>& images)
      : guest_(std::move(guest)), settings_(&settings), options_(&options), images_(&images) {}

  vm::Guest guest_;
  const config::Settings* settings_;
  const BuildOptions* options_;
  const std::map<std::string, UnpackedImage>* images_;
  /// Of buildah's images: all that the build has used, "--", and each stage's.
  std::vector<std::string> used_;
};

}  // namespace unclone::templates::dockerfile
