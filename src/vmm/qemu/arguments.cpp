#include "vmm/qemu/arguments.h"

#include "vmm/celled_vm.h"
#include "wire/lifecycle.h"

namespace unclone::vmm::qemu {
namespace {

class Arguments {
 public:
  template <class... Args>
  void add(const char* option, fmt::format_string<Args...> value, Args&&... args) {
    list.emplace_back(option);
    list.push_back(fmt::format(value, std::forward<Args>(args)...));
  }

  std::vector<std::string> list = {"-nodefaults", "-no-user-config", "-no-reboot"};
};

/// In QEMU's options a comma ends a value, unless it is doubled.
std::string escaped(const Path& path) {
  std::string text;
  for (const char letter : path.native()) text.append(letter == ',' ? 2 : 1, letter);
  return text;
}

void add_processor(Arguments& arguments, Release release, Accelerator accelerator,
                   const Machine& machine) {
  const Size size = machine.size;
  arguments.add("-smp", "{}", size.cpus);
  if (accelerator == Accelerator::kvm) {
    arguments.add("-accel", "kvm");
    arguments.add("-cpu", "host{}", machine.nesting ? "" : ",vmx=off,svm=off");
  } else {
    // Before 8.1, one thread may keep its translation of code that another is rewriting. Linux
    // rewrites its own code, and then panics at a breakpoint that is no longer there.
    const bool take_turns = size.cpus > 1 && release < Release(8, 1);
    arguments.add("-accel", "tcg,tb-size=128{}", take_turns ? ",thread=single" : "");
    // Five-level paging and "rep movsb" are fast on silicon and slow in the emulator.
    arguments.add("-cpu", "max,la57=off,erms=off,fsrm=off");
  }
}

enum class DiskKind : std::uint8_t { layer, scratch, lasting };

void add_disk(Arguments& arguments, std::size_t number, const Path& file, DiskKind kind) {
  const bool lasts = kind == DiskKind::lasting;
  arguments.add(
      "-blockdev",
      "driver=file,node-name=disk{},filename={},read-only={},locking=off,cache.no-flush={}", number,
      escaped(file), kind == DiskKind::layer ? "on" : "off", lasts ? "off" : "on");
  // A guest drops the data of a write that failed. Nobody would resume the VM of a scratch disk.
  arguments.add("-device",
                "virtio-blk-pci,drive=disk{},num-queues=1,discard=off,write-zeroes=off,"
                "werror={},rerror=report",
                number, lasts ? "stop" : "report");
}

void add_socket(Arguments& arguments, std::string_view name, int listener) {
  arguments.add("-chardev", "socket,id={},fd={},server=on,wait=off", name, listener);
}

/// A device's features and saved state depend on its peer. A hub offers no offloads, as no peer
/// does, so the state is the same whether or not it is plugged in.
void add_network(Arguments& arguments, bool is_plugged_in) {
  const std::string device = fmt::format(
      "virtio-net-pci,romfile=,mac={},ctrl_vq=on,ctrl_mac_addr=on,guest_announce=off", kFirstMac);
  arguments.add("-global", "migration.announce-rounds=0");
  // A hub that leads nowhere would hold packets back, to be sent by a clone. No peer drops them.
  if (!is_plugged_in) return arguments.add("-device", "{}", device);
  arguments.add("-netdev", "tap,id={},fd={}", kUplink, int{kTap});
  arguments.add("-netdev", "hubport,id=outer,hubid=0,netdev={}", kUplink);
  arguments.add("-netdev", "hubport,id=inner,hubid=0");
  arguments.add("-device", "{},netdev=inner", device);
}

}  // namespace

std::vector<std::string> machine_arguments(Release release, Accelerator accelerator,
                                           const Machine& machine, std::string_view generation_id) {
  Arguments arguments;
  arguments.add("-display", "none");
  arguments.add("-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny");
  arguments.add(
      "-machine",
      "{},memory-backend=memory,sata=off,smbus=off,smm=off,i8042=off,vmport=off,suppress-vmdesc=on",
      kBoard);
  add_processor(arguments, release, accelerator, machine);
  arguments.add("-object",
                "memory-backend-file,id=memory,size={},mem-path=/proc/self/fd/{},share=off,"
                "dump=off,merge=off",
                machine.size.memory, kMemoryDescriptor);
  // The stream that holds devices alone has no configuration section.
  arguments.add("-global", "migration.send-configuration=off");

  add_socket(arguments, "qmp", kQmpListener);
  arguments.add("-mon", "chardev=qmp,mode=control");
  add_socket(arguments, "console", kConsoleListener);
  arguments.add("-serial", "chardev:console");
  add_socket(arguments, "agent", kAgentListener);
  arguments.add("-device", "virtio-serial-pci,max_ports=2");
  arguments.add("-device", "virtserialport,chardev=agent,name={}", wire::kPortName);

  arguments.add("-device", "vmgenid,guid={}", generation_id);
  arguments.add("-device", "virtio-rng-pci");
  arguments.add("-device", "virtio-balloon-pci,free-page-reporting=on");
  add_network(arguments, machine.link != nullptr);
  if (!machine.layers.empty())
    add_disk(arguments, 0, disk::kDiskFile,
             machine.outlives_owner ? DiskKind::lasting : DiskKind::scratch);
  for (std::size_t number = 1; const Path& layer : machine.layers) {
    add_disk(arguments, number++, layer, DiskKind::layer);
  }
  return std::move(arguments.list);
}

}  // namespace unclone::vmm::qemu
