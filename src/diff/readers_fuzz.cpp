// A journal, and two EROFS layers that are compared through the overlay's rules, and searched.
#include "diff/compare.h"
#include "diff/journal.h"
#include "diff/locate.h"

namespace unclone::diff {
namespace {

Medium medium_of(std::string bytes) {
  const std::size_t size = bytes.size();
  return {size, [bytes = std::move(bytes)](std::uint64_t offset, std::span<char> chunk) {
            bytes.copy(chunk.data(), chunk.size(), offset);
            return Result<void>();
          }};
}

/// Each 64 bytes begin a block, so that a short input has several.
void try_journal(std::string_view bytes) {
  constexpr std::size_t kBlockStart = 64;
  std::string journal;
  for (std::size_t at = 0; at < std::min(bytes.size(), 16 * kBlockStart); at += kBlockStart) {
    journal += bytes.substr(at, kBlockStart);
    journal.resize(((at / kBlockStart) + 1) * kPageSize);
  }
  Medium medium = medium_of(journal);
  Result<LoggedBlocks> logged = read_journal(medium, {{{0, journal.size()}, 0}});
  if (!logged) return;
  medium.logged = *std::move(logged);
  for (const auto& [offset, block] : medium.logged) {
    if (!medium.read(offset, kPageSize)) std::abort();
  }
}

/// The input is where the inodes are. The two layers differ in which of them is the root.
void try_layers(std::string_view bytes) {
  std::vector<Medium> media;
  for (const char root : {'\0', '\4'}) {
    std::string layer(kPageSize, '\0');
    layer.replace(1024, 4, "\xe2\xe1\xf5\xe0");
    layer[1024 + 12] = 12;
    layer[1024 + 14] = root;
    layer[1024 + 40] = 1;
    media.push_back(medium_of(layer.append(bytes)));
  }
  const Result<Changes> changes = compare(
      media, {.before = {.layers = {0}}, .after = {.layers = {0, 1}}, .scope = {.most = 50}});
  if (changes && changes->items.size() > 50) std::abort();
  const std::vector<Spot> spots = {{0, kPageSize + 100}, {1, kPageSize + 300}};
  const Result<std::vector<Location>> located = locate(media, spots);
  if (located && located->size() != spots.size()) std::abort();
}

}  // namespace
}  // namespace unclone::diff

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  unclone::diff::try_journal({data, size});
  unclone::diff::try_layers({data, size});
  return 0;
}
