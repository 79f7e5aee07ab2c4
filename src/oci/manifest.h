// An image's JSON: indexes, manifests and configurations, in OCI's and in Docker's forms.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "oci/blob.h"

namespace unclone::oci {

/// What an image says about running it.
struct Configuration {
  std::vector<std::string> environment;
  std::string user;
  std::string directory;
  /// The entry point, and the command after it.
  std::vector<std::string> command;
  /// Of HEALTHCHECK: "CMD" and a program with its arguments, "CMD-SHELL" and a script, or "NONE".
  std::vector<std::string> health_check;
  /// The whole of the object "config", for a builder.
  std::string json;
};

struct Layer {
  /// Of the tar.
  Sha256 unpacked;
  /// Of the blob. `docker save` gives none, but a file's name.
  std::optional<Sha256> packed;
  std::string file;
  std::uint64_t size = 0;
};

struct Manifest {
  /// Of the configuration, which has the layers' digests in it.
  Sha256 id;
  /// Of the manifest itself, unless it is from `docker save`.
  std::optional<Sha256> digest;
  Configuration configuration;
  /// The lowest is first.
  std::vector<Layer> layers;
};

/// Where the JSON is read from. The digests are checked here, so these need not.
struct Documents {
  std::function<Result<std::string>(const Sha256& digest)> manifest;
  std::function<Result<std::string>(const Sha256& digest, const Sha256& of_manifest)> configuration;
};

/// `json` is as a Configuration's.
Result<Configuration> read_settings(std::string_view json);
/// `json` is a manifest, or an index that leads to one for linux/amd64.
Result<Manifest> read_manifest(std::string_view json, const Documents& documents);
/// `json` is a layout's index.json.
Result<Manifest> read_layout(std::string_view json, std::string_view tag,
                             const Documents& documents);
/// `json` is the manifest.json of `docker save`, which does not give the layers' sizes.
Result<Manifest> read_saved(std::string_view json, std::string_view tag,
                            const std::function<Result<std::string>(std::string_view)>& read_file);

}  // namespace unclone::oci
