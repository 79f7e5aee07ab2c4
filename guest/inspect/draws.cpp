#include "inspect/draws.h"

#include <notes.h>

#include <algorithm>
#include <array>

#include "base/bytes.h"

namespace unclone::inspect {
namespace {

using notes::DrawTable;

/// They keep only the keys of hash tables or of an allocator, or use what they draw at once. The
/// JDK's draw for Java's generators, which are judged as a whole. sshd starts afresh for each
/// connection.
constexpr auto kKeepNoGenerator = std::to_array<std::string_view>(
    {"ld-musl-", "libc-2.", "libc.so", "libcrypt.so", "libexpat", "libjansson", "libjava.so",
     "libjson-c", "libjvm.so", "libmimalloc", "libnio.so", "libsodium", "libsystemd", "libudev.so",
     "libuuid", "libxml2", "pyexpat.", "sshd"});

}  // namespace

std::optional<std::uint64_t> find_among_hooks_variables(const FrozenProcess& process,
                                                        std::uint64_t mark) {
  constexpr std::uint64_t kLargestData = std::uint64_t{64} << 10;
  for (const Mapping& mapping : process.map) {
    if (!mapping.is_own || file_name_of(mapping.name) != "preload.so") continue;
    const std::string data =
        process.read(mapping.start, std::min(mapping.end - mapping.start, kLargestData))
            .value_or("");
    const std::size_t at = data.find(bytes_of(mark));
    if (at != std::string::npos) return mapping.start + at;
  }
  return std::nullopt;
}

void read_draws(const FrozenProcess& process, Generators& generators) {
  const auto address = find_among_hooks_variables(process, DrawTable::kMark);
  const auto table = address ? read_value<DrawTable>(process.read, *address) : std::nullopt;
  if (!table) return;
  generators.has_hooks = generators.is_visible = true;
  if (table->has_overflowed != 0) generators.note_gap("too many parts of it draw random bytes");
  for (const notes::DrawSite& site : table->sites) {
    // A library that was unloaded has taken its variables with it.
    const Mapping* const module = process.mapping_at(site.caller);
    if (site.caller == 0 || module == nullptr) continue;
    generators.draws.push_back({module->name, site.size, site.count, site.longest_run, site.flags});
  }
  generators.all_draws = generators.draws;
}

bool may_be_held(const Draw& draw, std::span<const Draw> all) {
  // From <linux/random.h>. Whoever passes it wants a hash table's key, and no secret.
  constexpr std::uint32_t kInsecure = 4;
  // One thread does not ask again and again for less than a key, only to seed with it.
  constexpr std::uint32_t kSmallestKey = 32;
  constexpr std::uint32_t kAgainAndAgain = 3;

  const std::string_view name = file_name_of(draw.module);
  if (std::ranges::any_of(kKeepNoGenerator, [&](auto known) { return name.starts_with(known); }))
    return false;
  if (draw.count == 0) return false;
  if (draw.size == 0) return std::ranges::count(all, draw.module, &Draw::module) == 1;
  return (draw.flags & kInsecure) == 0 &&
         (draw.size >= kSmallestKey || draw.longest_run < kAgainAndAgain);
}

}  // namespace unclone::inspect
