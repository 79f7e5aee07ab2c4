#include "store/chunks/known_chunks.h"

#include <algorithm>
#include <bit>

#include "store/stored_object.h"

namespace unclone::store {
namespace {

ChunkIdentity identity_in(const StoredObject& object, const Window& window) {
  return {object.inventory()->chunks.at(window.chunk).name,
          object.contents().chunk_keys.at(window.chunk)};
}

bool lies_within(const Window& window, const Extents& runs) {
  for (unsigned left = window.pages; left != 0; left &= left - 1) {
    const std::uint64_t page = (window.number * kWindowSize) + (std::countr_zero(left) * kPageSize);
    const auto run = std::ranges::upper_bound(runs, page, {}, &Extent::end);
    if (run == runs.end() || run->offset > page || run->end() < page + kPageSize) return false;
  }
  return true;
}

}  // namespace

Result<void> KnownChunks::add(const Source& source, const ObjectReader& reader,
                              const Secret& tenant_key) {
  const Part* const part = TRY(reader.part(source.part));
  if (part->windows.empty()) return {};
  const auto check_tenant = [&](const Window& window, std::string_view pages) -> Result<void> {
    if (identify_chunk(tenant_key, pages).name == identity_in(reader.object(), window).name)
      return {};
    return fail(Fault::denied, "{} is another tenant's", source.object);
  };
  TRY(reader.object().read({part->windows.front()}, Reading::in_order, check_tenant));
  sources_.push_back({&source, reader, part});
  return {};
}

std::optional<ChunkIdentity> KnownChunks::find(std::string_view part, const Window& window) const {
  for (const auto& [source, reader, stored] : sources_) {
    if (source->into != part || !lies_within(window, source->runs)) continue;
    const auto same = std::ranges::lower_bound(stored->windows, window.number, {}, &Window::number);
    if (same != stored->windows.end() && same->number == window.number &&
        same->pages == window.pages) {
      return identity_in(reader.object(), *same);
    }
  }
  return std::nullopt;
}

}  // namespace unclone::store
