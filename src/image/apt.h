// Debian packages for guests, downloaded with the host's own mirrors, proxies and credentials.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/progress.h"
#include "base/result.h"

namespace unclone::image {

/// Guests are this release, whatever the host is.
inline constexpr const char* kSuite = "bookworm";
inline constexpr const char* kDebianKeyring = "/usr/share/keyrings/debian-archive-keyring.gpg";

/// Lines of a sources.list for kSuite on the host's Debian mirrors. Empty if it has none.
Result<std::vector<std::string>> sources_on_host_mirrors();

/// The part of the host's apt configuration that says how to download. It may hold passwords, so it
/// belongs in a private file and never in an image.
Result<std::string> host_download_settings();

/// A view of the archive from inside an image. It changes nothing on the host.
class Apt {
 public:
  /// `installed` is the image's /var/lib/dpkg/status. Downloads the package lists into `folder`.
  static Result<Apt> open(const Path& folder, std::string_view sources, std::string_view installed,
                          Progress progress);

  /// The files that installing `packages` needs, their missing dependencies included.
  Result<std::vector<Path>> download_with_dependencies(std::span<const std::string> packages) const;
  /// The file of the package that a meta-package stands for.
  Result<Path> download_target_of(const std::string& meta_package) const;

 private:
  Apt(Path folder, Progress progress)
      : folder_(std::move(folder)), progress_(std::move(progress)) {}
  Result<std::string> run(std::vector<std::string> arguments) const;
  Result<std::vector<Path>> downloaded() const;

  Path folder_;
  Progress progress_;
};

}  // namespace unclone::image
