#include "diff/unpacked_folders.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>

#include <nlohmann/json.hpp>

#include "base/deadline.h"

namespace unclone::diff {
namespace {

constexpr std::string_view kModules = "/node_modules/";
/// How long after the rest of its package a file may have been unpacked.
constexpr auto kUnpackingGap = 5s;
/// The same, where it is known when the installation ended. Also how long before the rest.
constexpr auto kSlowUnpackingGap = 2min;

struct FolderKind {
  /// A shell pattern for the end of the folder's path. Empty for any.
  std::string_view ending;
  /// A file that such a folder has. Empty if the path says enough.
  std::string_view mark;
};

constexpr auto kFolderKinds = std::to_array<FolderKind>({
    {"/node_modules/*", "/package.json"},
    {"/node_modules/@*/*", "/package.json"},
    {"/registry/src/*/*", "/.cargo-ok"},
    {"/gems/*-[0-9]*", ""},
    {"/lib/python3*", "/os.py"},
    {"", "/api/go1.txt"},
    {"/ms-playwright/*", "/INSTALLATION_COMPLETE"},
    {"/puppeteer/chrom*/linux-*", ""},
});

bool ends_like(const std::string& folder, std::string_view pattern) {
  std::size_t start = folder.size();
  for (auto names = std::ranges::count(pattern, '/'); names > 0; --names) {
    if (start == 0) return false;
    start = folder.rfind('/', start - 1);
  }
  return ::fnmatch(std::string(pattern).c_str(), &folder[start], 0) == 0;
}

/// What is put into such a folder later: compiled code, and other packages.
bool is_added_later(std::string_view within) {
  return within.ends_with(".pyc") || within.starts_with(kModules) ||
         within.starts_with("/site-packages/") || within.starts_with("/dist-packages/");
}

/// Null if the file has nothing there.
Result<nlohmann::json> value_in(const ListedFile& file, std::initializer_list<std::string> keys) {
  const auto whole = nlohmann::json::parse(TRY(file.read_all()), nullptr, false);
  const nlohmann::json* value = &whole;
  for (const std::string& key : keys) {
    if (!value->contains(key)) return nlohmann::json();
    value = &value->at(key);
  }
  return value->is_primitive() ? *value : nlohmann::json();
}

}  // namespace

bool UnpackedFolders::is_package(const std::string& folder) const {
  if (folder.find("/pkg/mod/") != std::string::npos && ends_like(folder, "/*@v*")) return true;
  return std::ranges::any_of(kFolderKinds, [&](const FolderKind& kind) {
    return ends_like(folder, kind.ending) &&
           (kind.mark.empty() || list_->contains(folder + std::string(kind.mark)));
  });
}

/// npm writes its hidden lock file last, and notes there where each package came from.
Result<UnpackedFolders::Period> UnpackedFolders::as_npm_knows(const std::string& folder,
                                                              Period period) const {
  const std::size_t modules = folder.find(kModules);
  const auto manifest = list_->find(folder + "/package.json");
  if (modules == std::string::npos || manifest == list_->end()) return period;
  if (TRY(value_in(manifest->second, {"private"})) == true) return Period();
  const auto lock = list_->find(folder.substr(0, modules + kModules.size()) + ".package-lock.json");
  if (lock == list_->end()) return period;
  const auto origin =
      TRY(value_in(lock->second, {"packages", folder.substr(modules + 1), "resolved"}));
  if (origin.is_string() && !origin.get<std::string>().starts_with("http")) return Period();
  period.last = std::min<std::chrono::nanoseconds>(
      period.last + kSlowUnpackingGap, TRY(lock->second.system->modified(lock->second.number)));
  return period;
}

Result<UnpackedFolders::Period> UnpackedFolders::period_of(const std::string& folder) const {
  std::vector<std::chrono::nanoseconds> times;
  // '0' follows '/'.
  const auto end = list_->lower_bound(folder + '0');
  for (auto entry = list_->lower_bound(folder + '/'); entry != end; ++entry) {
    const auto& [path, file] = *entry;
    if (doubted_->contains(path) || is_added_later(std::string_view(path).substr(folder.size())))
      continue;
    times.push_back(TRY(file.system->modified(file.number)));
  }
  if (times.empty()) return Period();
  // A file that was added later must not stretch it.
  std::ranges::sort(times);
  std::size_t first = (times.size() - 1) / 2;
  std::size_t last = first;
  while (first > 0 && times[first] - times[first - 1] <= kSlowUnpackingGap) --first;
  while (last + 1 < times.size() && times[last + 1] - times[last] <= kUnpackingGap) ++last;
  return as_npm_knows(folder, {times[first] - kSlowUnpackingGap, times[last] + kUnpackingGap});
}

Result<bool> UnpackedFolders::have(const std::string& path) {
  std::string folder = path.substr(0, path.rfind('/'));
  while (!folder.empty() && !is_package(folder)) folder.resize(folder.rfind('/'));
  if (folder.empty() || is_added_later(std::string_view(path).substr(folder.size()))) return false;
  if (!periods_.contains(folder)) periods_.emplace(folder, TRY(period_of(folder)));
  const ListedFile& file = list_->at(path);
  const std::chrono::nanoseconds time = TRY(file.system->modified(file.number));
  return time >= periods_.at(folder).first && time <= periods_.at(folder).last;
}

}  // namespace unclone::diff
