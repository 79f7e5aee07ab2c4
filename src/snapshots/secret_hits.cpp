#include "snapshots/secret_hits.h"

#include <algorithm>

#include "scan/variables.h"

namespace unclone::snapshots {

void note_hit(Snapshot& snapshot, const IssuedValue& value, std::string place) {
  snapshot.held_secrets.push_back(value);
  const bool is_variable = value.given_as != GivenAs::secret;
  auto& hits = snapshot.manifest.secrets;
  if (std::ranges::none_of(hits, [&](const catalog::SecretHit& hit) {
        return hit.name == value.name && hit.is_variable == is_variable;
      })) {
    hits.push_back({value.name, std::move(place), is_variable});
  }
}

Result<std::vector<IssuedValue>> keys_in(std::span<const std::string> environment, GivenAs as) {
  std::vector<IssuedValue> keys;
  for (const std::string_view entry : environment) {
    const std::size_t equals = entry.find('=');
    if (TRY(scan::is_key(entry)))
      keys.push_back({printable(entry.substr(0, equals)), Secret(entry.substr(equals + 1)), as});
  }
  return keys;
}

std::string describe(std::span<const catalog::SecretHit> hits) {
  std::string lines;
  for (const catalog::SecretHit& hit : hits)
    lines += fmt::format("\n  '{}' {}", hit.name, hit.place);
  return lines;
}

}  // namespace unclone::snapshots
