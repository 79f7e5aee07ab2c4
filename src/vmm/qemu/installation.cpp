#include "vmm/qemu/installation.h"

#include "base/io/file.h"
#include "base/process/tool.h"
#include "base/text/text.h"
#include "jail/needs.h"

namespace unclone::vmm::qemu {

Result<std::vector<Path>> installed_files(const Path& program) {
  std::vector<Path> files = TRY(jail::files_of_program(program));
  const auto add_if_there = [&](const Path& file) {
    if (path_exists(file)) files.push_back(file);
  };
  const std::string firmware_folders =
      TRY(run_tool({.arguments = {program, "-L", "help"}, .enclosure = Enclosure()}, 30s));
  for (const Path folder : split(firmware_folders, '\n')) {
    for (const char* name : {"bios-256k.bin", "kvmvapic.bin", "linuxboot_dma.bin", "pvh.bin"}) {
      add_if_there(folder / name);
    }
  }
  // It cannot be asked where its modules are.
  const Path prefix = program.parent_path().parent_path();
  for (const char* folder :
       {"lib/x86_64-linux-gnu/qemu", "lib/qemu", "lib64/qemu", "lib64/qemu-kvm"}) {
    add_if_there(prefix / folder / "accel-tcg-x86_64.so");
  }
  return files;
}

}  // namespace unclone::vmm::qemu
