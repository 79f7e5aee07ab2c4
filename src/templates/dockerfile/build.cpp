#include "templates/dockerfile/build.h"

#include <sys/stat.h>

#include <ranges>

#include "base/digest.h"
#include "base/io/file.h"
#include "image/builder_image.h"
#include "image/context/build_context.h"
#include "image/embedded.h"
#include "scan/variables.h"
#include "templates/dockerfile/builder.h"
#include "templates/layer_check.h"
#include "wire/codec.h"

namespace unclone::templates::dockerfile {
namespace {

/// Each is a disk of the builder's VM.
constexpr std::size_t kMostImages = 10;
constexpr const char* kContextFolder = "context";

/// What the cache keeps beside an image's layer.
struct CachedImage {
  std::string configuration;
  std::vector<std::string> published;
};

class DockerfileBuild {
 public:
  DockerfileBuild(vm::Factory& vms, const image::Recipe& recipe, const BuildOptions& options,
                  BuildCache& cache)
      : vms_(&vms), recipe_(&recipe), options_(&options), cache_(&cache) {}

  Result<UnpackedImage> run() {
    const std::string text = TRY(read_file(image::dockerfile_of(*recipe_), kLargestFile));
    const File file = TRY(at_line(parse(text)));
    context_ = TRY(image::list_context(*recipe_, options_->uploaded, kContextFolder));
    TRY(make_own_plan(file));
    const std::string files = TRY(image::digest_tree(context_));
    const std::string key = key_of(plan_.text, files, wire::encode(recipe_->egress));
    if (options_->use_cache && !plan_.downloads) {
      if (std::optional<UnpackedImage> image = TRY(find_image(key))) return *std::move(image);
    }
    TRY(cache_->forget(key));
    return build_image(key, files);
  }

 private:
  template <class T>
  Result<T> at_line(Result<T> result) const {
    if (result) return result;
    const std::string name = printable(image::dockerfile_of(*recipe_).filename().native());
    result.error().message.insert(0, name + ':');
    return result;
  }

  /// For the cache. Another edition of the builder shares nothing with this one.
  static std::string key_of(const auto&... inputs) {
    Digest digest;
    digest.add_field(image::builder_layer().name).add_field(embedded::builder_script());
    (digest.add_field(inputs), ...);
    return digest.finish();
  }

  Result<void> make_own_plan(const File& file) {
    // A first pass finds the registries, which decide where a login may go.
    Sources sources{[&](const std::string& name) -> Result<Sources::Image> {
                      registries_.insert(TRY(reference_to(name)).registry_host());
                      return {};
                    },
                    [](const Path& /*path*/) { return std::string(); }};
    TRY(at_line(make_plan(file, recipe_->docker, sources)));
    if (registries_.size() > 1 && options_->secrets.contains(kRegistrySecret)) {
      return fail(Fault::invalid,
                  "the Dockerfile has images of several registries, so name the one that a login "
                  "is for, as in --secret {}=@FILE",
                  login_for(*registries_.rbegin()));
    }
    sources = {std::bind_front(&DockerfileBuild::open_image, this),
               std::bind_front(&DockerfileBuild::digest_below, this)};
    plan_ = TRY(at_line(make_plan(file, recipe_->docker, sources)));
    return {};
  }

  static Result<oci::Reference> reference_to(const std::string& name) {
    return oci::Reference::parse("docker://" + name, "/");
  }

  static std::string login_for(std::string registry) {
    std::ranges::replace(registry, ':', '-');
    return fmt::format("{}.{}", kRegistrySecret, registry);
  }

  Result<Sources::Image> open_image(const std::string& name) {
    if (!images_.contains(name)) {
      if (images_.size() == kMostImages)
        return fail(Fault::too_large, "a Dockerfile may use up to {} images", kMostImages);
      const oci::Reference reference = TRY(reference_to(name));
      std::string login = login_for(reference.registry_host());
      if (!options_->secrets.contains(login)) login = kRegistrySecret;
      images_.emplace(name,
                      TRY(BaseImage::open(vms_->settings, reference.text(), login, *options_)));
    }
    const BaseImage& image = images_.at(name);
    return Sources::Image{image.digest(), image.configuration().user};
  }

  Result<std::string> digest_below(const Path& path) const {
    const std::string top = (kContextFolder / path.relative_path() / "").native();
    std::vector<image::TreeEntry> entries;
    for (const image::TreeEntry& entry : context_) {
      // It may be reached through a link.
      if (S_ISLNK(entry.mode) && top.starts_with(entry.to + '/'))
        return image::digest_tree(context_);
      if ((entry.to + '/').starts_with(top)) entries.push_back(entry);
    }
    return image::digest_tree(entries);
  }

  Result<std::optional<UnpackedImage>> find_image(const std::string& key) const {
    const std::optional<std::string> about = TRY(cache_->find(key));
    const std::optional<std::string> layer =
        about ? TRY(cache_->find("files " + key)) : std::nullopt;
    if (!about || !layer) return std::nullopt;
    const std::string stored = TRY(read_file(TRY(cache_->file_of(*about)), 64 * kMiB));
    const auto cached = TRY(wire::decode<CachedImage>(stored));
    oci::Configuration configuration = TRY(oci::read_settings(cached.configuration));
    options_->progress(Tell::step, "cached: every step of the Dockerfile");
    return UnpackedImage{*layer, std::move(configuration), cached.published};
  }

  /// What a builder's disk is kept under. The better a key's disk fits, the earlier it comes.
  std::vector<std::string> keys_of_disk() const {
    std::vector<std::string> whats;
    for (const std::vector<Plan::Step>& stage : std::views::reverse(plan_.stages)) {
      for (const Plan::Step& step : std::views::reverse(stage)) {
        if (step.key.empty()) continue;
        whats.push_back(step.key + recipe_->name);
        whats.push_back(step.key);
      }
    }
    whats.push_back("template " + recipe_->name);
    for (const std::string& name : plan_.caches) whats.push_back("mount " + name);
    const std::string machine = wire::encode(disk_of_builder(vms_->settings));
    for (std::string& what : whats) what = key_of(what, machine, wire::encode(recipe_->egress));
    return whats;
  }

  Result<Path> find_disk() const {
    if (!options_->use_cache) return Path();
    for (const std::string& key : keys_of_disk()) {
      if (const auto digest = TRY(cache_->find(key))) return cache_->file_of(*digest);
    }
    return Path();
  }

  Result<UnpackedImage> build_image(const std::string& key, const std::string& files) {
    UnpackedImage result;
    std::map<std::string, UnpackedImage> images;
    for (const auto& [name, base] : images_) {
      const UnpackedImage& image = images[base.digest()] = TRY(base.unpack(*cache_));
      std::ranges::copy(image.published, std::back_inserter(result.published));
    }
    std::ranges::copy_if(plan_.secrets, std::inserter(secrets_, secrets_.end()),
                         [&](const std::string& name) { return options_->secrets.contains(name); });
    warn_of_short_secrets(secrets_, *options_);
    const Path disk = TRY(find_disk());
    Builder builder = TRY(Builder::start(*vms_, *recipe_, images, disk, *options_, *cache_));
    const std::stop_callback on_stop(options_->stop, [&] { builder.call_off(); });
    TRY(about("the context", builder.prepare(plan_, context_)));
    // Or the cache would give this image to a build that has the earlier files.
    if (TRY(image::digest_tree(context_)) != files)
      return fail(Fault::conflict, "the context changed during the build; build again");
    if (const Result<void> built = builder.build(plan_, recipe_->docker.arguments); !built) {
      if (built.error().fault == Fault::failed) keep_steps(builder);
      TRY(at_line(built));
    }
    result.layer = TRY(cache_->add("files " + key, [&](const Path& file) -> Result<void> {
      result.configuration = TRY(builder.write_layer(file));
      return about("the Dockerfile", check_layer(file, vms_->settings, secrets_, *options_));
    }));
    keep_steps(builder);
    if (TRY(key_among(result.configuration.environment))) return result;
    const std::string stored =
        wire::encode(CachedImage{result.configuration.json, result.published});
    TRY(cache_->add(key, [&](const Path& file) { return write_file(file, stored); }));
    return result;
  }

  /// The name of one of these variables that is a key, and not from a base image.
  Result<std::optional<std::string>> key_among(std::span<const std::string> entries) const {
    for (const std::string& entry : entries) {
      const bool is_inherited = std::ranges::any_of(images_, [&](const auto& image) {
        return std::ranges::count(image.second.configuration().environment, entry) != 0;
      });
      if (!is_inherited && TRY(scan::is_key(entry))) return entry.substr(0, entry.find('='));
    }
    return std::nullopt;
  }

  /// A build does not fail for this.
  void keep_steps(const Builder& builder) const {
    const Result<void> kept = [&]() -> Result<void> {
      // buildah notes the variables with each step.
      for (const auto* entries : {&recipe_->docker.arguments, &plan_.variables}) {
        if (const std::optional<std::string> name = TRY(key_among(*entries)))
          return fail(Fault::invalid, "{} is a key; pass it with --secret", printable(*name));
      }
      return without_value(cache_->add(keys_of_disk(), [&](const Path& file) -> Result<void> {
        TRY(builder.save_disk(file));
        return check_layer(file, vms_->settings, secrets_, *options_);
      }));
    }();
    if (kept || kept.error().fault == Fault::interrupted) return;
    const bool has_secret = kept.error().fault == Fault::failed && !secrets_.empty();
    options_->progress(Tell::warning, "the Dockerfile's steps are not cached: " +
                                          (has_secret ? "one has left a secret in a file"
                                                      : first_line(kept.error().message)));
  }

  vm::Factory* vms_;
  const image::Recipe* recipe_;
  const BuildOptions* options_;
  BuildCache* cache_;
  std::vector<image::TreeEntry> context_;
  std::set<std::string> registries_;
  /// By the Dockerfile's names for them.
  std::map<std::string, BaseImage> images_;
  Plan plan_;
  /// Those that are both mounted and given.
  std::set<std::string> secrets_;
};

}  // namespace

Result<UnpackedImage> build(vm::Factory& vms, const image::Recipe& recipe,
                            const BuildOptions& options, BuildCache& cache) {
  return DockerfileBuild(vms, recipe, options, cache).run();
}

void take_commands(image::Recipe& recipe, const oci::Configuration& image) {
  if (!recipe.docker.starts_command) return;
  // A stored recipe has those of its last build.
  recipe.starts.clear();
  if (std::exchange(recipe.docker.checks_health, false)) {
    recipe.ready.clear();
    recipe.ready_arguments.clear();
  }
  if (image.command.empty()) return;
  recipe.starts = {{.command = join(image.command, " "),
                    .arguments = image.command,
                    .may_fail = recipe.ready.empty()}};
  const std::vector<std::string>& check = image.health_check;
  if (!recipe.ready.empty() || check.size() < 2) return;
  const std::vector<std::string> words(check.begin() + 1, check.end());
  recipe.ready = join(words, " ");
  if (check.front() == "CMD") recipe.ready_arguments = words;
  recipe.docker.checks_health = true;
}

}  // namespace unclone::templates::dockerfile
