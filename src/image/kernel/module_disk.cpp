#include "image/kernel/module_disk.h"

#include "base/io/file.h"
#include "base/text/units.h"
#include "image/kernel/kernel_modules.h"
#include "jail/tool.h"

namespace unclone::image {

Result<ModuleTree> read_module_tree(const Path& folder) {
  constexpr std::uint64_t kLargestTree = kGiB;
  ModuleTree tree;
  std::uint64_t size = 0;
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator entry(folder, error), end;
       !error && entry != end; entry.increment(error)) {
    const Path path = entry->path().lexically_relative(folder);
    if (!is_module_file(path) && path != "modules.order" && path != "modules.builtin" &&
        path != "modules.builtin.modinfo") {
      continue;
    }
    size += (tree[path] = TRY(read_file(entry->path(), kLargestTree))).size();
    if (size > kLargestTree) {
      return fail(Fault::too_large, "{} holds more than {}; strip them, or leave some out", folder,
                  format_size(kLargestTree));
    }
  }
  if (error) return system_failure(error.value(), fmt::format("list {}", folder));
  return tree;
}

Result<void> make_module_disk(const ModuleTree& tree, const Path& disk, const WorkFolder& work,
                              const jail::Settings& confinement) {
  // The indexes do not name the release, so any will do. Some builds of depmod look below usr.
  // With a fixed time and UUID, the nodes of a fleet make the same disk.
  constexpr const char* kScript = R"(PATH=$PATH:/usr/sbin:/sbin
ln -s . usr
depmod --basedir . --config /dev/null 0.0
chmod -R u=rwX,go=rX lib
mkfs.erofs --quiet --all-root -T0 -U00000000-0000-0000-0000-000000000000 disk lib/modules/0.0
rm -r lib usr)";
  const Path folder = work / "module-disk";
  for (const auto& [path, bytes] : tree) {
    const Path file = folder / "lib/modules/0.0" / path;
    TRY(make_folders(file.parent_path()));
    TRY(write_file(file, bytes));
  }
  TRY(about(
      "cannot index the guest kernel's modules",
      jail::run_in_cell({{.arguments = {"sh", "-ec", kScript}}, folder}, confinement, 30min)));
  TRY(jail::reclaim(folder));
  return publish(folder / "disk", disk);
}

}  // namespace unclone::image
