#include "image/kernel.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/digest.h"
#include "base/file.h"
#include "base/text.h"
#include "base/tool.h"
#include "image/apt.h"
#include "image/base_root.h"

namespace unclone::image {
namespace {

constexpr const char* kKernelPackage = "linux-image-6.12-cloud-amd64";
constexpr std::array<std::string_view, 10> kModules = {"virtio_mmio", "virtio_balloon",
                                                       "virtio_blk",  "virtio_net",
                                                       "virtio_rng",  "vmw_vsock_virtio_transport",
                                                       "erofs",       "overlay",
                                                       "tcp_diag",    "udp_diag"};

/// Writes modules into a folder, each after those that it depends on.
class ModuleCollector {
 public:
  ModuleCollector(const Path& package, Path folder) : folder_(std::move(folder)) {
    std::error_code ignored;
    for (const auto& file : std::filesystem::recursive_directory_iterator(package, ignored)) {
      const std::string name = file.path().filename();
      if (name.ends_with(".ko.xz")) files_[canonical(name.substr(0, name.find('.')))] = file;
    }
  }

  Result<void> add(std::string_view module) {
    const std::string name = canonical(module);
    // One that has no file is built in.
    if (!files_.contains(name) || !seen_.insert(name).second) return {};
    const std::string code = TRY(run_tool({.arguments = {"xz", "-dc", files_[name]}}, 60s));
    for (const std::string_view needed : dependencies(code)) TRY(add(needed));
    return write_file(folder_ / fmt::format("{:02}-{}.ko", written_++, name), code);
  }

 private:
  static std::string canonical(std::string_view module) {
    std::string name(module);
    std::ranges::replace(name, '-', '_');
    return name;
  }

  static std::vector<std::string_view> dependencies(std::string_view code) {
    constexpr std::string_view kField("\0depends=", 9);
    const std::size_t at = code.find(kField);
    if (at == std::string_view::npos) return {};
    code.remove_prefix(at + kField.size());
    return split(code.substr(0, code.find('\0')), ',');
  }

  Path folder_;
  std::map<std::string, Path> files_;
  std::set<std::string> seen_;
  int written_ = 0;
};

Result<void> unpack_kernel(const Path& package, const Path& entry, const WorkFolder& work) {
  const Path tree = work / "package";
  TRY(run_tool({.arguments = {"dpkg-deb", "--extract", package, tree}}, 10min));
  for (const std::string& name : TRY(list_folder(tree / "boot"))) {
    if (name.starts_with("vmlinuz")) TRY(publish(tree / "boot" / name, entry / "vmlinuz"));
  }
  if (!path_exists(entry / "vmlinuz")) return fail(Fault::internal, "{} holds no kernel", package);
  TRY(make_folders(entry / "modules"));
  ModuleCollector modules(tree, entry / "modules");
  for (const std::string_view module : kModules) TRY(modules.add(module));
  return {};
}

}  // namespace

std::string kernel_name() {
  Digest digest;
  digest.add_field(kKernelPackage);
  for (const std::string_view module : kModules) digest.add_field(module);
  return fmt::format("kernel-{:.12}", digest.finish());
}

Result<Kernel> get_kernel(const Cache& cache, const Progress& progress) {
  const auto build = [&](const Path& entry, const WorkFolder& work) -> Result<void> {
    const BaseRoot root = TRY(get_base_root(cache, progress));
    progress(Tell::step, "downloading the guest kernel");
    const Apt apt = TRY(Apt::open(work / "apt", root.sources, "", progress));
    const Path package =
        TRY(about("cannot get the kernel", apt.download_target_of(kKernelPackage)));
    return unpack_kernel(package, entry, work);
  };
  const Path entry = TRY(cache.get(kernel_name(), progress, build));
  return Kernel{entry / "vmlinuz", entry / "modules"};
}

}  // namespace unclone::image
