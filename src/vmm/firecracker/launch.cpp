#include "vmm/firecracker/launch.h"

#include <unistd.h>

#include "vmm/cell_needs.h"
#include "vmm/firecracker/capture_filter.h"
#include "vmm/firecracker/requests.h"

namespace unclone::vmm::firecracker {
namespace {

Result<void> link_into(jail::Needs& needs, const std::string& name, const Path& file) {
  const Path link = needs.folder / name;
  ::unlink(link.c_str());
  if (::symlink(file.c_str(), link.c_str()) != 0) return fail_errno("make the link {}", link);
  needs.readable.push_back(link);
  return {};
}

Result<void> wire_up(Launch& launch, const net::Link* link) {
  launch.needs.devices.emplace_back("/dev/net/tun");
  if (link != nullptr) return {};
  launch.dead_end = TRY(net::DeadEnd::make());
  launch.needs.network = jail::Network::given;
  launch.needs.name_space = launch.dead_end.name_space.get();
  return {};
}

}  // namespace

Result<Launch> Launch::prepare(const Installation& installation, const WorkFolder& folder,
                               const Machine& machine, const Boot* boot) {
  Launch launch{.needs = TRY(needs_of(folder, machine, Accelerator::kvm))};
  jail::Needs& needs = launch.needs;
  needs.installed = installation.files;
  needs.makes_sockets = true;
  // musl signals a thread with the first, and the network device's rings need the second.
  needs.more_calls = "tkill memfd_create";
  needs.readable.clear();
  for (std::size_t number = 1; const Path& layer : machine.layers) {
    TRY(link_into(needs, layer_link(number++), layer));
  }
  if (boot != nullptr) {
    TRY(link_into(needs, kKernelLink, boot->elf_kernel));
    TRY(link_into(needs, kInitramfsLink, boot->initramfs));
  }
  TRY(wire_up(launch, machine.link));

  Command& command = launch.command;
  command.arguments = {installation.program, "--api-sock", Path(jail::kSocketFolder) / kApiSocket,
                       "--level", "Error"};
  if (TRY(needs_pci(installation.version, machine))) command.arguments.emplace_back("--enable-pci");
  command.seccomp_filter = TRY(make_capture_filter(machine.size.memory));
  return launch;
}

}  // namespace unclone::vmm::firecracker
