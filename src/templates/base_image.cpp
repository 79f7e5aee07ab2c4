#include "templates/base_image.h"

#include "sandbox/snapshot_scan.h"
#include "scan/issued/issued.h"

namespace unclone::templates {
namespace {

oci::Access anonymous_access(const config::Settings& settings) {
  return {.insecure = settings.insecure_registries,
          .largest = settings.max_image_size,
          .confinement = settings.confinement};
}

}  // namespace

Result<BaseImage> BaseImage::open(const config::Settings& settings, const std::string& from,
                                  const std::string& login, const BuildOptions& options) {
  if (!options.by_owner) TRY(image::check_registry(from, settings.registries));
  oci::Access access = anonymous_access(settings);
  access.host_logins = options.by_owner;
  if (const auto secret = options.secrets.find(login); secret != options.secrets.end())
    access.credentials = scan::read_as_text(secret->second.reveal());
  auto work = std::make_unique<WorkFolder>(TRY(settings.make_work_folder()));
  oci::Reference reference = TRY(oci::Reference::parse(from, "/"));
  oci::Image image = TRY(oci::Image::open(reference, access, *work, options.progress));
  TRY(options.check_wanted());
  return BaseImage(settings, options, std::move(reference), std::move(work), std::move(image));
}

Result<UnpackedImage> BaseImage::unpack(BuildCache& cache) const {
  const std::string layer = TRY(cache.layer_of(image_, options_->progress));
  const Path file = TRY(cache.file_of(layer));
  std::vector<std::string> published = TRY(published_in(file));
  return UnpackedImage{layer, configuration(), std::move(published)};
}

Result<std::vector<std::string>> BaseImage::published_in(const Path& layer) const {
  if (reference_.transport != oci::Reference::Transport::registry ||
      !image::check_registry(reference_.text(), settings_->registries)) {
    return {};
  }
  std::vector<std::string> digests = TRY(sandbox::digests_of_findings(layer));
  if (digests.empty()) return {};
  const WorkFolder work = TRY(settings_->make_work_folder());
  const Result<oci::Image> same =
      oci::Image::open(reference_, anonymous_access(*settings_), work, {});
  if (!same && same.error().fault == Fault::interrupted) return Failure(same.error());
  if (!same || same->digest() != digest()) return {};
  return digests;
}

image::Recipe as_parent(const UnpackedImage& image) {
  constexpr std::array<std::string_view, 6> kSystemd = {
      "/sbin/init",       "/usr/sbin/init",       "/bin/systemd",
      "/usr/bin/systemd", "/lib/systemd/systemd", "/usr/lib/systemd/systemd"};
  const oci::Configuration& said = image.configuration;
  image::Recipe parent{
      .environment = said.environment, .user = said.user, .published = image.published};
  if (!said.directory.empty()) parent.directory = Path("/") / said.directory;
  if (!said.command.empty() && std::ranges::count(kSystemd, said.command.front()) != 0)
    parent.init = said.command;
  return parent;
}

}  // namespace unclone::templates
