#include "store/stored_object.h"

#include <algorithm>
#include <bit>

#include "base/io/wait.h"
#include "base/process/parallel.h"
#include "store/chunks/chunk.h"
#include "store/manifest.h"

namespace unclone::store {
namespace {

/// Those at the start of `windows` that one request can fetch.
std::span<const Window> first_request(const Inventory& positions, std::span<const Window> windows,
                                      std::uint64_t most_bytes) {
  constexpr std::uint64_t kGapWorthFetching = 32 * kKiB;
  const Chunk& first = positions.chunks.at(windows.front().chunk);
  std::uint64_t end = first.stored.end();
  std::size_t count = 1;
  for (; count < windows.size(); ++count) {
    const Chunk& chunk = positions.chunks.at(windows[count].chunk);
    if (chunk.pack != first.pack || chunk.stored.offset < first.stored.offset ||
        chunk.stored.offset > end + kGapWorthFetching ||
        chunk.stored.end() - first.stored.offset > most_bytes) {
      break;
    }
    end = std::max(end, chunk.stored.end());
  }
  return windows.first(count);
}

/// The bytes from the first of the windows' chunks, which lie in one pack, to the last.
Result<std::string> fetch_chunks(Vault& vault, const Inventory& positions,
                                 std::span<const Window> windows) {
  const Chunk& first = positions.chunks[windows.front().chunk];
  Extent range = first.stored;
  for (const Window& window : windows) {
    range.length =
        std::max(range.length, positions.chunks[window.chunk].stored.end() - range.offset);
  }
  const std::string& pack = positions.packs.at(first.pack).name;
  Result<std::string> bytes = vault.back_end->read(kPacks + pack, range);
  if (!bytes && bytes.error().fault == Fault::not_found)
    return fail(Fault::damaged, "pack {} is missing", pack);
  if (bytes && bytes->size() < range.length)
    return fail(Fault::damaged, "pack {} is truncated", pack);
  return bytes;
}

}  // namespace

std::shared_ptr<const Inventory> StoredObject::inventory() const {
  const std::scoped_lock lock(mutex_);
  return inventory_;
}

Result<void> StoredObject::read(std::vector<Window> windows, Reading how, const WindowSink& sink) {
  if (how == Reading::in_order) return read_with_retries(windows, how, sink);
  const std::shared_ptr<const Inventory> positions = inventory();
  std::ranges::sort(windows, {}, [&](const Window& window) {
    const Chunk& chunk = positions->chunks.at(window.chunk);
    return std::tuple(chunk.pack, chunk.stored.offset, window.number);
  });
  std::vector<std::span<const Window>> requests;
  for (std::span<const Window> rest = windows; !rest.empty();
       rest = rest.subspan(requests.back().size())) {
    requests.push_back(first_request(*positions, rest, vault_->request_size));
  }
  return in_parallel(requests.size(), vault_->lanes,
                     [&](std::size_t i) { return read_with_retries(requests[i], how, sink); });
}

Result<void> StoredObject::read_with_retries(std::span<const Window> windows, Reading how,
                                             const WindowSink& sink) {
  Progress progress{windows};
  const Window* failed_at = nullptr;
  while (!progress.rest.empty()) {
    TRY(check_interrupted());
    const std::shared_ptr<const Inventory> positions = inventory();
    Result<void> result = read_some(*positions, progress, how, sink);
    if (result) continue;
    if (progress.sink_failed || result.error().fault != Fault::damaged) return result;
    // It is damage only if the chunk has not moved, and was not just spoilt on the way.
    TRY(reload());
    if (*inventory() == *positions &&
        std::exchange(failed_at, progress.rest.data()) == progress.rest.data()) {
      // The read stops here, so the object's other packs stay unchecked. They are marked too, or
      // its replacement might share more damage.
      vault_->marks.add(positions->packs);
      return about(name_, std::move(result));
    }
  }
  return {};
}

Result<void> StoredObject::read_some(const Inventory& positions, Progress& progress, Reading how,
                                     const WindowSink& sink) {
  const auto pass_on = [&](std::string_view pages) {
    Result<void> taken = sink(progress.rest.front(), pages);
    progress.sink_failed = !taken;
    progress.rest = progress.rest.subspan(1);
    return taken;
  };
  const Cache* const cache =
      vault_->cache && how != Reading::past_the_cache ? &*vault_->cache : nullptr;
  const Chunk& first = positions.chunks.at(progress.rest.front().chunk);
  if (const std::optional<std::string> kept = cache ? cache->find(first.name) : std::nullopt) {
    if (const Result<std::string> pages = open(positions, progress.rest.front(), *kept))
      return pass_on(*pages);
  }

  std::span<const Window> windows = first_request(positions, progress.rest, vault_->request_size);
  while (cache && windows.size() > 1 && cache->has(positions.chunks[windows.back().chunk].name)) {
    windows = windows.first(windows.size() - 1);
  }
  const std::string bytes = TRY(fetch_chunks(*vault_, positions, windows));
  std::vector<Cache::Entry> checked;
  for (const Window& window : windows) {
    const Chunk& chunk = positions.chunks[window.chunk];
    const auto stored = std::string_view(bytes).substr(chunk.stored.offset - first.stored.offset,
                                                       chunk.stored.length);
    TRY(pass_on(TRY(open(positions, window, stored))));
    if (checked.empty() || checked.back().name != chunk.name)
      checked.push_back({chunk.name, stored});
  }
  if (cache) best_effort(cache->keep(checked));
  return {};
}

Result<std::string> StoredObject::open(const Inventory& positions, const Window& window,
                                       std::string_view stored) const {
  const Chunk& chunk = positions.chunks.at(window.chunk);
  Result<std::string> pages = open_chunk(chunk.name, contents_.chunk_keys.at(window.chunk), stored);
  if (pages && pages->size() == std::popcount(window.pages) * kPageSize) return pages;
  return fail(Fault::damaged, "chunk {} in pack {} {}", window.chunk,
              positions.packs.at(chunk.pack).name,
              pages ? "has the wrong size" : pages.error().message);
}

Result<void> StoredObject::reload() {
  Result<Manifest> manifest = load_manifest(*vault_, name_);
  if (!manifest && manifest.error().fault != Fault::not_found) return Failure(manifest.error());
  const std::scoped_lock lock(mutex_);
  if (!manifest || manifest->inventory.key_id != inventory_->key_id) {
    return fail(Fault::not_found, "{} was removed while it was being read", name_);
  }
  inventory_ = std::make_shared<const Inventory>(std::move(manifest->inventory));
  return {};
}

}  // namespace unclone::store
