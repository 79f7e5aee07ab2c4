// The name of an image in a registry, with all that a short name leaves out.
#pragma once

#include <optional>
#include <string>

#include "oci/blob.h"

namespace unclone::oci {

struct Reference {
  enum class Transport : std::uint8_t { registry, layout, archive };

  /// "docker://HOST/NAME:TAG" or with "@DIGEST", "oci:FOLDER[:TAG]", "docker-archive:FILE[:TAG]".
  /// A relative path is found from `folder`. A colon in a path is written "\:".
  static Result<Reference> parse(std::string_view text, const Path& folder);
  /// Parses to the same, from any folder.
  std::string text() const;
  /// The registry's "HOST" or "HOST:PORT" in lower case: "docker.io" for a short name such as
  /// "debian:12". Empty for a layout or an archive.
  std::string registry_host() const;

  Transport transport = Transport::registry;
  /// All that follows "docker://", or an absolute path. Links in this path are followed, so the
  /// caller answers for it. No link inside a layout or an archive is followed out of it.
  std::string place;
  /// Which image of a layout or an archive. Empty if it has only one.
  std::string tag;
};

struct RemoteName {
  /// Reads what follows "docker://".
  static Result<RemoteName> parse(std::string_view place);

  std::string host;
  std::string repository;
  std::string tag;
  /// Overrides the tag.
  std::optional<Sha256> digest;
};

}  // namespace unclone::oci
