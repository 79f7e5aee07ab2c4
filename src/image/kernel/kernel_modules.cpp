#include "image/kernel/kernel_modules.h"

#include <algorithm>
#include <map>

#include "base/io/file.h"
#include "base/text/text.h"
#include "image/kernel/bzimage.h"
#include "image/kernel/compression.h"

namespace unclone::image {
namespace {

constexpr std::size_t kLargestModule = 128 * kMiB;
/// Two digits keep their names in order.
constexpr std::size_t kMostModules = 100;

using ModuleFiles = std::map<std::string, Path>;

std::string canonical_module(std::string_view module) {
  std::string name(module);
  std::ranges::replace(name, '-', '_');
  return name;
}

Result<ModuleFiles> find_module_files(const Path& folder) {
  ModuleFiles files;
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator entry(folder, error), end;
       !error && entry != end; entry.increment(error)) {
    if (!is_module_file(entry->path())) continue;
    const std::string name = entry->path().filename();
    // Of two with one name, that in updates/ wins over that in kernel/, as with depmod.
    Path& file = files[canonical_module(name.substr(0, name.find('.')))];
    file = std::max(file, entry->path());
  }
  if (error) return system_failure(error.value(), fmt::format("list {}", folder));
  return files;
}

std::vector<std::string_view> dependencies_of(std::string_view code) {
  constexpr std::string_view kField("\0depends=", 9);
  const std::size_t at = code.find(kField);
  if (at == std::string_view::npos) return {};
  code.remove_prefix(at + kField.size());
  return split(code.substr(0, code.find('\0')), ',');
}

/// Takes its file out of `files`, so that each is added once.
Result<void> add_module(std::string_view module, ModuleFiles& files,
                        std::vector<KernelModule>& modules) {
  const auto file = files.extract(canonical_module(module));
  if (file.empty()) return {};
  const std::string stored = TRY(read_file(file.mapped(), kLargestModule));
  std::string code = TRY(about(file.mapped().native(), decompress(stored, kLargestModule)));
  if (!is_elf(code)) return fail(Fault::invalid, "{} is not a kernel module", file.mapped());
  for (const std::string_view needed : dependencies_of(code))
    TRY(add_module(needed, files, modules));
  if (modules.size() == kMostModules)
    return fail(Fault::invalid, "guests would need more than {} modules", kMostModules);
  modules.push_back({fmt::format("{:02}-{}.ko", modules.size(), file.key()), std::move(code)});
  return {};
}

}  // namespace

bool is_module_file(const Path& file) {
  constexpr std::array<std::string_view, 4> kEndings = {".ko", ".ko.gz", ".ko.xz", ".ko.zst"};
  const std::string name = file.filename();
  return std::ranges::count(kEndings, name.substr(std::min(name.find('.'), name.size()))) > 0;
}

Result<std::vector<KernelModule>> collect_modules(const Path& folder) {
  ModuleFiles files = TRY(find_module_files(folder));
  std::vector<KernelModule> modules;
  for (const std::string_view module : kGuestModules) TRY(add_module(module, files, modules));
  TRY(add_module(kVmClockModule, files, modules));
  return modules;
}

}  // namespace unclone::image
