#include "templates/dockerfile/builder.h"

#include <thread>

#include "base/digest.h"
#include "image/builder_image.h"
#include "image/context/tar_stream.h"
#include "image/disk.h"
#include "image/embedded.h"
#include "oci/flatten.h"
#include "sandbox/boot.h"
#include "templates/dockerfile/build_log.h"
#include "templates/layer_build.h"
#include "templates/shown_command.h"
#include "vm/files.h"
#include "wire/image.h"

namespace unclone::templates::dockerfile {
namespace {

constexpr Milliseconds kLongestBuild = 6h;

Path given(std::string_view name) {
  return Path("/run/builder") / name;
}

wire::StartProcess script_call(std::string function, std::span<const std::string> arguments = {}) {
  wire::StartProcess command{.arguments = {"/bin/bash", given("builder.sh"), std::move(function)},
                             .user = wire::kRoot,
                             .restartable = true};
  command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
  return command;
}

Result<image::BuiltLayer> get_root(const vm::Factory& vms, const BuildOptions& options,
                                   const BuildCache& cache) {
  image::BuiltLayer root =
      TRY(image::get_layer(vms.cache, image::builder_layer(), options.progress));
  TRY(cache.borrow(root));
  return root;
}

}  // namespace

vmm::Size size_of_builder(const image::Recipe& recipe, std::uint64_t most_memory) {
  return {std::max(recipe.size.cpus, std::min(std::thread::hardware_concurrency(), 2U)),
          std::max(recipe.size.memory, std::min(4 * kGiB, most_memory / 2 / kMiB * kMiB))};
}

std::uint64_t disk_of_builder(const config::Settings& settings) {
  // A step's files are there twice while buildah commits them, beside the context.
  return std::clamp(settings.max_image_size / kMiB * kMiB, kGiB, image::kLargestDisk / 4) * 4;
}

Result<Builder> Builder::start(vm::Factory& vms, const image::Recipe& recipe,
                               const std::map<std::string, UnpackedImage>& images, const Path& disk,
                               const BuildOptions& options, const BuildCache& cache) {
  Result<image::BuiltLayer> root = get_root(vms, options, cache);
  if (!root && root.error().fault == Fault::damaged) {
    TRY(image::discard_damaged_layer(vms.cache, image::builder_layer()));
    root = get_root(vms, options, cache);
  }
  catalog::TemplateContent content{{.size = size_of_builder(recipe, options.most_memory),
                                    .disk = disk_of_builder(vms.settings),
                                    .egress = recipe.egress}};
  content.layers.push_back(TRY(about("cannot get the builder", root)).digest);
  std::vector<std::string> beside;
  beside.reserve(images.size());
  for (const auto& [digest, image] : images) beside.push_back(image.layer);
  TRY(options.check_wanted());
  options.progress(Tell::step, "booting the builder's VM");
  return Builder(TRY(sandbox::boot(vms, content, disk, beside)), vms.settings, options, images);
}

Result<void> Builder::prepare(const Plan& plan, std::vector<image::TreeEntry> context) const {
  TRY(vm::put_bytes(guest_, given("builder.sh"), embedded::builder_script(), 0600));
  TRY(vm::put_bytes(guest_, given("Dockerfile"), plan.text, 0600));
  std::vector<std::string> digests;
  for (const auto& [digest, image] : *images_) {
    TRY(vm::put_bytes(guest_, given(digest + ".json"), image.configuration.json, 0600));
    digests.push_back(digest);
  }
  image::TarStream tar(std::move(context));
  return guest_.explain(run_shown(guest_, script_call("prepare", digests), *options_,
                                  std::bind_front(&image::TarStream::fill, &tar)));
}

Result<void> Builder::build(const Plan& plan, std::span<const std::string> arguments) {
  std::vector<std::string> flags;
  for (const std::string& argument : arguments) flags.push_back("--build-arg=" + argument);
  wire::PlaceSecrets placed;
  for (const std::string& name : plan.secrets) {
    if (!options_->secrets.contains(name)) continue;
    placed.secrets.push_back({name, options_->secrets.at(name), wire::kRoot});
    flags.push_back(fmt::format("--secret=id={0},src=/run/secrets/{0}", name));
  }
  if (!placed.secrets.empty()) TRY(guest_.call(placed));
  BuildLog log(plan, options_->progress);
  const Result<void> built = run_shown(guest_, script_call("build", flags), *options_, {},
                                       std::bind_front(&BuildLog::take, &log), kLongestBuild);
  // After a failure too. buildah would take an old step whose mount of a stage has since changed.
  for (const auto& [digest, image] : *images_) used_.push_back(digest);
  used_.insert(used_.end(), log.steps().begin(), log.steps().end());
  used_.emplace_back("--");
  for (const auto& [stage, last] : log.stages()) used_.push_back(last);
  return built ? built : guest_.explain(Result<void>(Failure(log.explain(built.error()))));
}

Result<oci::Configuration> Builder::write_layer(const Path& file) const {
  options_->progress(Tell::step, "taking the image out of the builder");
  const WorkFolder work = TRY(settings_->make_work_folder());
  Fd tar = TRY(work.make_nameless_file());
  Digest digest;
  std::uint64_t size = 0;
  vm::Transcript transcript;
  const auto take = [&, keep = transcript.sink()](const wire::Output& output) -> Result<void> {
    size += output.out.size();
    if (size > settings_->max_image_size) {
      return fail(Fault::too_large, "the image is larger than max_image_size, which is {}",
                  format_size(settings_->max_image_size));
    }
    digest.add(output.out);
    TRY(tar.write_all(output.out));
    return keep({.err = output.err});
  };
  const wire::Exit exit = TRY(
      guest_.explain(vm::run_command(guest_, script_call("export_result"), kLongestStep, take)));
  TRY(vm::require_success(exit, transcript));
  const oci::Layer layer{.unpacked = TRY(oci::Sha256::parse("sha256:" + digest.finish())),
                         .size = size};
  const oci::Blob blob = TRY(oci::Blob::whole(std::move(tar)));
  TRY(oci::flatten(
      {&layer, 1}, {&blob, 1}, settings_->max_image_size, work,
      [](Tell /*kind*/, std::string_view /*text*/) {}, file));
  return oci::read_settings(TRY(vm::get_bytes(guest_, given("result.json"), 4 * kMiB)));
}

Result<void> Builder::save_disk(const Path& file) const {
  TRY(run_shown(guest_, script_call("tidy", used_), *options_));
  TRY(guest_.call(wire::Scrub{}, kLongestFlush));
  TRY(guest_.vm->pause());
  return image::make_layer(guest_.folder / disk::kDiskFile, file, settings_->confinement);
}

}  // namespace unclone::templates::dockerfile
