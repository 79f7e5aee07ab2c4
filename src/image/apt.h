// Debian packages for guests, downloaded with the host's own mirrors, proxies and credentials.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/progress.h"
#include "base/result.h"
#include "jail/settings.h"

namespace unclone::image {

/// The release of `base`, whatever the host is.
inline constexpr const char* kSuite = "trixie";
inline constexpr const char* kDebianKeyring = "/usr/share/keyrings/debian-archive-keyring.gpg";

/// Lines of a sources.list for kSuite on the host's Debian mirrors. Empty if it has none.
Result<std::vector<std::string>> sources_on_host_mirrors();
/// The same sources, with another release for kSuite.
std::string with_suite(std::string_view sources, std::string_view suite);

/// The part of the host's apt configuration that says how to download. It may hold passwords, so it
/// belongs in a private file and never in an image.
Result<std::string> host_download_settings();

/// The host's files that apt reads with those settings: its passwords, keys and certificates.
std::vector<Path> files_for_downloads(std::string_view settings);

/// A view of the archive from inside an image. apt runs in a cell, as the image and the names of
/// the packages may be a tenant's.
class Apt {
 public:
  /// `installed` is the image's /var/lib/dpkg/status. Downloads the package lists into `folder`.
  static Result<Apt> open(const Path& folder, std::string_view sources, std::string_view installed,
                          const jail::Settings& confinement, Progress progress);

  /// The files that installing `packages` needs, their missing dependencies included.
  Result<std::vector<Path>> download_with_dependencies(std::span<const std::string> packages) const;
  /// The file of the package that a meta-package stands for.
  Result<Path> download_target_of(const std::string& meta_package) const;

 private:
  Apt(Path folder, std::vector<Path> lent, jail::Settings confinement, Progress progress)
      : folder_(std::move(folder)),
        lent_(std::move(lent)),
        confinement_(std::move(confinement)),
        progress_(std::move(progress)) {}
  Result<std::string> run(std::vector<std::string> arguments) const;
  Result<std::vector<Path>> downloaded(const Path& place) const;

  Path folder_;
  std::vector<Path> lent_;
  jail::Settings confinement_;
  Progress progress_;
};

}  // namespace unclone::image
