#include "store/object_reader.h"

#include <fcntl.h>
#include <zstd.h>

#include <array>
#include <bit>
#include <memory>

#include "base/wait.h"
#include "wire/codec.h"

namespace unclone::store {
namespace {

Result<Secret> unwrap_key(const Fd& file, std::string_view name, const Secret& master_key) {
  std::string header(kHeaderSize, '\0');
  if (TRY(file.read_at(0, header)) != kHeaderSize)
    return fail(Fault::damaged, "the file is cut short");
  if (!header.starts_with(kMagic)) {
    const bool ours = header.starts_with(kMagic.substr(0, kMagic.size() - 1));
    return fail(Fault::damaged, "{}",
                ours ? "its format is of a newer Unclone" : "the file is not a stored object");
  }
  const std::string_view rest = std::string_view(header).substr(kMagic.size());
  std::optional<std::string> key =
      decrypt(master_key, rest.substr(0, kNonceSize), name, rest.substr(kNonceSize));
  if (!key) {
    return fail(Fault::damaged,
                "the master key does not open it: the key is another, or the file's "
                "start is damaged");
  }
  return Secret::take(*key);
}

}  // namespace

Result<ObjectReader> ObjectReader::open(const Path& path, std::string_view name,
                                        const Secret& master_key) {
  Result<Fd> file = Fd::open(path, O_RDONLY);
  if (!file && file.error().fault == Fault::not_found)
    return fail(Fault::damaged, "{} is missing", path);
  Fd opened = TRY(std::move(file));
  Secret key = TRY(unwrap_key(opened, name, master_key));
  ObjectReader reader(std::move(opened), std::move(key));
  TRY(reader.read_index());
  return reader;
}

Result<void> ObjectReader::read_index() {
  constexpr std::uint64_t kLargestIndex = kGiB;
  std::array<char, sizeof(std::uint64_t)> trailer{};
  const std::uint64_t end = TRY(file_.size()) - trailer.size();
  TRY(file_.read_at(end, trailer));
  const auto length = std::bit_cast<std::uint64_t>(trailer);
  std::optional<std::string> index;
  if (length <= std::min(end, kLargestIndex))
    index = TRY(read_sealed("index", {end - length, length}));
  if (!index)
    return fail(Fault::damaged, "its index fails its check: the file is damaged or cut short");
  index_ = TRY(wire::decode<Index>(*index));
  return {};
}

Result<const Part*> ObjectReader::part(std::string_view name) const {
  for (const Part& part : index_.parts) {
    if (part.name == name) return &part;
  }
  return fail(Fault::damaged, "it has no {}", name);
}

Result<void> ObjectReader::read(const Part& part, const PieceSink& sink) const {
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> zstd(ZSTD_createDCtx(), ZSTD_freeDCtx);
  std::string content(kChunkSize, '\0');
  for (const Chunk& chunk : part.chunks) {
    TRY(check_interrupted());
    const std::optional<std::string> packed = TRY(read_sealed("chunk", chunk.stored));
    const std::size_t size = packed
                                 ? ZSTD_decompressDCtx(zstd.get(), content.data(), content.size(),
                                                       packed->data(), packed->size())
                                 : 0;
    if (!packed || ZSTD_isError(size) != 0) {
      return fail(Fault::damaged, "chunk {} of its {} fails its check", &chunk - part.chunks.data(),
                  part.name);
    }
    std::string_view rest(content.data(), size);
    for (const Extent& piece : chunk.pieces) {
      if (piece.length > rest.size())
        return fail(Fault::damaged, "its index does not fit its chunks");
      TRY(sink(piece.offset, rest.substr(0, piece.length)));
      rest.remove_prefix(piece.length);
    }
  }
  return {};
}

Result<void> ObjectReader::verify() const {
  for (const Part& part : index_.parts) {
    TRY(read(part, [](std::uint64_t, std::string_view) { return Result<void>(); }));
  }
  return {};
}

Result<std::optional<std::string>> ObjectReader::read_sealed(std::string_view context,
                                                             Extent stored) const {
  std::string sealed(stored.length, '\0');
  sealed.resize(TRY(file_.read_at(stored.offset, sealed)));
  return decrypt(key_, nonce_at(stored.offset), context, sealed);
}

}  // namespace unclone::store
