#include "vmm/firecracker/requests.h"

#include <nlohmann/json.hpp>

#include "base/text/units.h"
#include "net/plumbing.h"
#include "vmm/celled_vm.h"
#include "vmm/kernel_arguments.h"
#include "wire/balloon.h"

namespace unclone::vmm::firecracker {
namespace {

using nlohmann::json;

constexpr const char* kNetworkId = "uplink";
constexpr std::uint64_t kEntropyRate = kMiB;

Request put(std::string path, const json& body) {
  return {"PUT", std::move(path), body.dump()};
}

std::string inherited(int descriptor) {
  return fmt::format("/proc/self/fd/{}", descriptor);
}

/// A bucket of no size is no limit.
json limiter(std::uint64_t rate) {
  return {{"bandwidth", {{"size", rate}, {"refill_time", rate == 0 ? 0 : 1000}}}};
}

std::size_t count_disks(const Machine& machine) {
  return machine.layers.empty() ? 0 : machine.layers.size() + 1;
}

json limited_disk(std::size_t number, Rates rates) {
  return {{"drive_id", fmt::format("disk{}", number)}, {"rate_limiter", limiter(rates.disk)}};
}

json limited_network(Rates rates) {
  return {{"iface_id", kNetworkId},
          {"rx_rate_limiter", limiter(rates.network)},
          {"tx_rate_limiter", limiter(rates.network)}};
}

Request disk_request(std::size_t number, Rates rates) {
  json disk = limited_disk(number, rates);
  disk.update({{"path_on_host", number == 0 ? disk::kDiskFile : layer_link(number)},
               {"is_root_device", false},
               {"is_read_only", number != 0},
               // A snapshot keeps this, so a bake must have it. With Unsafe no guest flushes.
               {"cache_type", number == 0 ? "Writeback" : "Unsafe"},
               // With this one, a write that the guest saw complete is in the file.
               {"io_engine", "Sync"}});
  return put(fmt::format("/drives/disk{}", number), disk);
}

/// Clears vmx and svm. A snapshot has its CPUID with it, so a restore needs no such request.
json without_nesting() {
  const auto clear = [](const char* leaf, std::size_t bit) {
    const json ecx = {{"register", "ecx"},
                      {"bitmap", "0b" + std::string(31 - bit, 'x') + '0' + std::string(bit, 'x')}};
    return json{
        {"leaf", leaf}, {"subleaf", "0x0"}, {"flags", 0}, {"modifiers", json::array({ecx})}};
  };
  return {{"cpuid_modifiers", json::array({clear("0x1", 5), clear("0x80000001", 2)})}};
}

/// ACPI must stay on: it is how the kernel finds its devices, vmgenid among them.
std::string boot_arguments(Version version, bool pci, wire::VsockAddress agent,
                           std::string_view more) {
  return fmt::format("{}{} i8042.nokbd i8042.noaux clocksource={} {}{} {} {}",
                     kernel_arguments(Accelerator::kvm), pci ? "" : " pci=off",
                     version >= kWithClockChoice ? "kvm-clock" : "tsc", wire::kVsockArgument,
                     agent.port,
                     version >= kWithFreePageReporting ? wire::kZeroingBalloonArgument : "", more);
}

}  // namespace

std::string layer_link(std::size_t number) {
  return fmt::format("layer-{}", number);
}

Rates Rates::of(const Machine& machine) {
  return {machine.confinement ? machine.confinement->disk_rate : 0, machine.network_rate};
}

Result<bool> needs_pci(Version version, const Machine& machine) {
  // Of its 17 interrupts, vsock, entropy, the balloon, the network and the disk take one each.
  constexpr std::size_t kMostLayers = 12;
  if (machine.layers.size() <= kMostLayers) return false;
  if (version >= kWithPci) return true;
  return fail(Fault::invalid,
              "with that of the kernel's modules, the template has {} layers; more than {} need "
              "Firecracker {}.{}",
              machine.layers.size(), kMostLayers, kWithPci.major, kWithPci.minor);
}

Result<std::vector<Request>> boot_requests(Version version, const Machine& machine,
                                           wire::VsockAddress agent,
                                           std::string_view more_arguments) {
  constexpr std::uint32_t kMostCpus = 32;
  if (machine.size.cpus > kMostCpus) {
    return fail(Fault::invalid, "{} CPUs are more than Firecracker's {}", machine.size.cpus,
                kMostCpus);
  }
  const Rates rates = Rates::of(machine);
  const bool pci = TRY(needs_pci(version, machine));
  json network = limited_network(rates);
  network.update({{"host_dev_name", net::kTapName}, {"guest_mac", kFirstMac}});
  std::vector<Request> requests = {
      put("/machine-config",
          {{"vcpu_count", machine.size.cpus}, {"mem_size_mib", machine.size.memory / kMiB}}),
      put("/cpu-config", without_nesting()),
      put("/boot-source", {{"kernel_image_path", kKernelLink},
                           {"initrd_path", kInitramfsLink},
                           {"boot_args", boot_arguments(version, pci, agent, more_arguments)}}),
      put("/vsock",
          {{"guest_cid", agent.cid}, {"uds_path", Path(jail::kSocketFolder) / kVsockSocket}}),
      put("/entropy", {{"rate_limiter", limiter(kEntropyRate)}}),
      put(fmt::format("/network-interfaces/{}", kNetworkId), network)};
  // Inflating it would be no use: the guest zeroes each page that it gets back, and so takes it.
  if (version >= kWithFreePageReporting) {
    requests.push_back(put(
        "/balloon", {{"amount_mib", 0}, {"deflate_on_oom", true}, {"free_page_reporting", true}}));
  }
  for (std::size_t number = 0; number < count_disks(machine); ++number) {
    requests.push_back(disk_request(number, rates));
  }
  requests.push_back(put("/actions", {{"action_type", "InstanceStart"}}));
  return requests;
}

Result<Request> load_request(Version version, bool advance_clocks) {
  json load = {
      {"snapshot_path", inherited(kStateFile)},
      {"mem_backend", {{"backend_type", "File"}, {"backend_path", inherited(kMemoryDescriptor)}}},
      {"resume_vm", false}};
  if (advance_clocks && version < kWithClockChoice) {
    return fail(Fault::invalid, "advancing the clocks needs Firecracker {}.{}",
                kWithClockChoice.major, kWithClockChoice.minor);
  }
  if (advance_clocks) load["clock_realtime"] = true;
  return put("/snapshot/load", load);
}

std::vector<Request> rate_requests(const Machine& machine, Rates captured) {
  const Rates rates = Rates::of(machine);
  std::vector<Request> requests;
  for (std::size_t at = 0; rates.disk != captured.disk && at < count_disks(machine); ++at) {
    requests.push_back(
        {"PATCH", fmt::format("/drives/disk{}", at), limited_disk(at, rates).dump()});
  }
  if (rates.network != captured.network) {
    requests.push_back({"PATCH", fmt::format("/network-interfaces/{}", kNetworkId),
                        limited_network(rates).dump()});
  }
  return requests;
}

Request reopen_disk_request() {
  return {"PATCH", "/drives/disk0",
          json{{"drive_id", "disk0"}, {"path_on_host", disk::kDiskFile}}.dump()};
}

Request pause_request() {
  return {"PATCH", "/vm", json{{"state", "Paused"}}.dump()};
}

Request resume_request() {
  return {"PATCH", "/vm", json{{"state", "Resumed"}}.dump()};
}

Request save_request() {
  return put("/snapshot/create", {{"snapshot_type", "Full"},
                                  {"snapshot_path", inherited(kStateFile)},
                                  {"mem_file_path", "/dev/null"}});
}

}  // namespace unclone::vmm::firecracker
