// Which file has a byte of a disk or a layer, and where that file came from.
#pragma once

#include "diff/medium.h"

namespace unclone::diff {

struct Spot {
  /// A position in a list of media.
  std::size_t medium = 0;
  std::uint64_t offset = 0;
};

enum class Source : std::uint8_t {
  unknown,
  /// It is exactly what a package shipped.
  package,
  /// It is ssl-cert's key, with the self-signed certificate that belongs to it.
  snakeoil,
};

struct Location {
  /// Any bytes. Empty if no file has the spot.
  std::string path;
  std::uint64_t in_file = 0;
  std::uint64_t file_size = 0;
  Source source = Source::unknown;
};

/// One for each spot. The media are lowest first. It parses what guests wrote, so the daemon calls
/// it only through confined.h.
Result<std::vector<Location>> locate(std::span<Medium> media, std::span<const Spot> spots);

}  // namespace unclone::diff
