#include "finders/rust_generator.h"

#include "base/bytes.h"

namespace unclone::finders {
namespace rust {
namespace {

using inspect::value_in;
using Buffer = std::array<inspect::ChaChaBlock, 4>;

/// The two counts of the `Rc`.
constexpr std::size_t kCountsSize = 16;
constexpr std::uint64_t kBytesPerSeed = 65'536;
constexpr std::uint64_t kBlocksPerSeed = kBytesPerSeed / sizeof(inspect::ChaChaBlock);
/// Since 0.10 the buffer's first word holds the position.
constexpr std::size_t kPositionSize = 4;

Buffer buffer_before(const inspect::ChaChaKey& key, std::uint64_t counter) {
  Buffer buffer{};
  counter -= buffer.size();
  for (inspect::ChaChaBlock& block : buffer)
    block = inspect::chacha_block(inspect::chacha_input(key, counter++), 12);
  return buffer;
}

/// After the key come the counter and the stream. Then come the two counts of the reseeding kind,
/// while the plain kind has ChaCha's constants before it.
bool find_key(RustGenerator& generator) {
  constexpr std::size_t kKeyToThreshold = 48;
  const std::string_view bytes = generator.bytes;
  for (std::size_t at = kCountsSize; at + kKeyToThreshold <= bytes.size(); at += 8) {
    generator.key_at = at;
    if (at >= kCountsSize + 16 && bytes.substr(at - 16, 16) == "expand 32-byte k") {
      generator.kind = RustGenerator::Kind::plain;
      return true;
    }
    if (at % 16 == 0 && value_in<std::uint64_t>(bytes, at + kKeyToThreshold) == kBytesPerSeed)
      return true;
  }
  return false;
}

void prove(RustGenerator& generator) {
  const std::string_view bytes = generator.bytes;
  const auto [counter, stream, threshold, bytes_left] =
      value_in<std::array<std::uint64_t, 4>>(bytes, generator.key_at + sizeof generator.key);
  generator.key = value_in<inspect::ChaChaKey>(bytes, generator.key_at);
  generator.counter = counter;
  generator.is_at_reseed = counter == 0 || counter == kBlocksPerSeed;
  if (stream != 0 || counter % 4 != 0 || counter > kBlocksPerSeed) return;
  const bool is_plain = generator.kind == RustGenerator::Kind::plain;
  if (!is_plain && bytes_left != threshold - (counter * sizeof(inspect::ChaChaBlock))) return;
  if (counter == 0) {
    generator.is_proven = true;
    return;
  }
  const Buffer buffer = buffer_before(generator.key, counter);
  const std::size_t skipped = is_plain ? kPositionSize : 0;
  const std::size_t found = bytes.find(bytes_of(buffer).substr(skipped), kCountsSize + skipped);
  generator.is_proven = found != std::string_view::npos;
  if (generator.is_proven) generator.buffer_at = found - skipped;
}

}  // namespace
}  // namespace rust

std::optional<RustGenerator> RustGenerator::read(const inspect::MemoryReader& read,
                                                 std::uint64_t address) {
  // Those of 0.8, 0.9 and 0.10. The last ones may end where their mapping does.
  std::optional<std::string> bytes;
  for (const std::uint64_t size : {368, 352, 336}) {
    if (!bytes) bytes = read(address, size);
  }
  if (!bytes) return std::nullopt;
  const auto [strong, weak] = inspect::value_in<std::array<std::uint64_t, 2>>(*bytes, 0);
  if (strong == 0 || strong > UINT32_MAX || weak != 1) return std::nullopt;
  RustGenerator generator{.address = address, .bytes = *std::move(bytes)};
  if (!rust::find_key(generator)) return std::nullopt;
  rust::prove(generator);
  return generator;
}

inspect::Range RustGenerator::renewal() const {
  if (buffer_at == 0) return {.address = address + key_at, .size = sizeof key, .refill = true};
  const std::size_t skipped = kind == Kind::plain ? rust::kPositionSize : 0;
  const std::size_t output_size = sizeof(rust::Buffer) - skipped;
  const std::size_t start = std::min(key_at, buffer_at + skipped);
  const std::size_t end = std::max(key_at + sizeof key, buffer_at + sizeof(rust::Buffer));
  const std::size_t key_in = key_at - start;
  const std::size_t output_in = buffer_at + skipped - start;

  // The fields between the two are written back as they are. The agent keeps no old key.
  std::string kept = bytes.substr(start, end - start);
  kept.replace(key_in, sizeof key, sizeof key, '\0');
  kept.replace(output_in, output_size, output_size, '\0');
  const auto shape = [kept, key_in, output_in, skipped, blocks = counter](std::span<char> fresh) {
    const auto new_key = inspect::value_in<inspect::ChaChaKey>({fresh.data(), fresh.size()}, 0);
    const rust::Buffer buffer = rust::buffer_before(new_key, blocks);
    std::ranges::copy(kept, fresh.begin());
    std::ranges::copy(bytes_of(new_key), &fresh[key_in]);
    std::ranges::copy(bytes_of(buffer).substr(skipped), &fresh[output_in]);
  };
  return {.address = address + start, .size = end - start, .refill = true, .shape = shape};
}

}  // namespace unclone::finders
