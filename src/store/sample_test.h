// Objects for the store's tests, and what they should read back as.
#pragma once

#include <random>

#include "base/io/file.h"
#include "store/store.h"
#include "support/testing.h"

namespace unclone::store {

/// Bytes that do not compress.
inline std::string noise(std::uint64_t seed, std::size_t size) {
  std::mt19937_64 random(seed);
  std::string bytes(size + 8, '\0');
  for (std::size_t at = 0; at < size; at += 8) {
    const std::uint64_t word = random();
    std::memcpy(&bytes[at], &word, 8);
  }
  bytes.resize(size);
  return bytes;
}

inline Fill one_part(std::string content) {
  return [content = std::move(content)](ObjectWriter& writer) -> Result<void> {
    TRY(writer.begin_part("data", content.size()));
    return writer.add(0, content);
  };
}

inline Result<std::string> content_of(const ObjectReader& reader) {
  const Part& part = *TRY(reader.part("data"));
  std::string content(part.size, '\0');
  TRY(reader.read(part, [&](std::uint64_t offset, std::string_view bytes) {
    bytes.copy(&content[offset], bytes.size());
    return Result<void>();
  }));
  return content;
}

inline Result<std::string> content_of(const Store& store, const std::string& name) {
  return content_of(TRY(store.get(name)));
}

template <class T>
std::optional<Fault> fault_in(const Result<T>& result) {
  return result ? std::nullopt : std::optional(result.error().fault);
}

class Stored : public testing::Test {
 protected:
  /// Shares no memory with `store_`, like another process.
  Store another() const { return must(Store::open(settings_)); }

  std::uint64_t put(const std::string& name, const std::string& content,
                    std::string_view tenant = "acme") const {
    return must(store_.put(name, tenant, "about " + name, one_part(content)));
  }

  std::vector<Path> files(const Path& under) const {
    std::vector<Path> found;
    if (!path_exists(settings_.folder / under)) return found;
    for (const auto& entry :
         std::filesystem::recursive_directory_iterator(settings_.folder / under)) {
      if (entry.is_regular_file()) found.push_back(entry.path());
    }
    std::ranges::sort(found);
    return found;
  }

  static void flip(const Path& file, std::size_t at) {
    std::string bytes = must(read_file(file));
    bytes.at(at) ^= 1;
    must(write_file(file, bytes));
  }

  WorkFolder home_ = test_folder();
  Settings settings_{home_ / "store", {home_ / "master.key"}};
  Store store_ = another();
};

}  // namespace unclone::store
