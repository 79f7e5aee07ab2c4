#include "store/back_ends/cache.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <tuple>

#include "base/io/file.h"
#include "base/io/work_folder.h"
#include "base/text/text.h"
#include "store/part.h"

namespace unclone::store {
namespace {

std::uint64_t size_on_disk(std::uint64_t size) {
  return (size + kPageSize - 1) / kPageSize * kPageSize;
}

}  // namespace

Path Cache::path_of(std::string_view name) const {
  return folder_ / "chunks" / to_hex(name);
}

bool Cache::has(std::string_view name) const {
  return path_exists(path_of(name));
}

std::optional<std::string> Cache::find(std::string_view name) const {
  const Result<Fd> file = Fd::open(path_of(name), O_RDONLY);
  if (!file) return std::nullopt;
  std::string stored(std::min(file->size().value_or(0), 2 * kWindowSize), '\0');
  if (!file->read_at(0, stored)) return std::nullopt;
  ::futimens(file->get(), nullptr);
  return stored;
}

Result<void> Cache::keep(std::span<const Entry> entries) const {
  std::uint64_t added = 0;
  std::size_t count = 0;
  for (; count < entries.size() && added + size_on_disk(entries[count].stored.size()) <= limit_;
       ++count) {
    added += size_on_disk(entries[count].stored.size());
  }
  if (count == 0) return {};
  TRY(make_folders(folder_ / "chunks"));
  // The total is raised before files are written, so a killed writer leaves it too high, not low.
  const Fd total = TRY(lock_file(folder_ / "total", 2s));
  std::optional<std::uint64_t> used = parse_number<std::uint64_t>(total.read_all(64).value_or(""));
  if (!used || *used > limit_ - added)
    used = TRY(shrink_to(std::min(limit_ - added, limit_ / 8 * 7)));
  constexpr std::size_t kDigits = 20;
  TRY(total.write_at(0, fmt::format("{:0{}}", *used + added, kDigits)));
  TRY(total.resize(kDigits));
  for (const Entry& entry : entries.first(count))
    TRY(write_file(path_of(entry.name), entry.stored));
  return {};
}

Result<std::uint64_t> Cache::shrink_to(std::uint64_t size) const {
  std::vector<std::tuple<std::int64_t, std::int64_t, std::uint64_t, std::string>> by_age;
  std::uint64_t used = 0;
  for (std::string& name : TRY(list_folder(folder_ / "chunks"))) {
    struct stat status{};
    if (::lstat((folder_ / "chunks" / name).c_str(), &status) != 0) continue;
    used += size_on_disk(status.st_size);
    by_age.emplace_back(status.st_mtim.tv_sec, status.st_mtim.tv_nsec, size_on_disk(status.st_size),
                        std::move(name));
  }
  std::ranges::sort(by_age);
  for (const auto& [seconds, nanoseconds, taken, name] : by_age) {
    if (used <= size) break;
    TRY(remove_tree(folder_ / "chunks" / name));
    used -= taken;
  }
  return used;
}

}  // namespace unclone::store
