// One repository of a registry, reached through skopeo. The registry is not trusted, so neither is
// skopeo.
#pragma once

#include "base/io/work_folder.h"
#include "base/progress.h"
#include "jail/cell.h"
#include "oci/access.h"
#include "oci/manifest.h"
#include "oci/reference.h"

namespace unclone::oci {

class Registry {
 public:
  Registry(RemoteName name, Access access, const WorkFolder& work)
      : name_(std::move(name)), access_(std::move(access)), work_(&work) {}

  /// Fetches no layer.
  Result<Manifest> describe() const;
  /// Fetches the layers by the manifest's digest, so a tag that has moved since changes nothing.
  Result<std::vector<Blob>> download(const Manifest& manifest, const Progress& progress) const;

 private:
  /// Called a few times a second. A failure ends skopeo.
  using Watch = std::function<Result<void>()>;

  std::string address(const std::optional<Sha256>& digest) const;
  Result<std::string> inspect(std::vector<std::string> arguments) const;
  /// `side` starts the names of the options for the source. `home` is the one folder of its cell.
  Result<jail::Cell> start(Command command, std::string_view side, const Path& home) const;
  Result<std::string> run(std::vector<std::string> arguments, std::string_view side,
                          const Path& home, const Watch& watch) const;
  Failure explain(std::string_view errors) const;

  RemoteName name_;
  Access access_;
  const WorkFolder* work_;
};

}  // namespace unclone::oci
