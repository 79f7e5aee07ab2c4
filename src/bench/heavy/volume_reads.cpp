// Both files are in the host's page cache, and neither is in the guest's. The guest reads as cat
// does, and each time is that of the whole command less that of one which reads nothing.
#include "bench/heavy/volume_reads.h"

#include "vm/command.h"

namespace unclone::bench {
namespace {

constexpr std::uint64_t kReadMiB = 256;

Result<Clock::duration> time_reading(const vm::Guest& guest, std::string_view file) {
  TRY(vm::run_script(guest, fmt::format("dd if={} iflag=nocache count=0", file)));
  return timed([&] {
    return vm::run_script(guest, fmt::format("dd if={} of=/dev/null bs=128k", file), 10min);
  });
}

}  // namespace

Result<void> measure_volume_reads(Rig& rig, std::size_t rounds, Report& report) {
  service::Service& service = rig.service();
  const catalog::VolumeRecord volume = TRY(service.volumes.create(catalog::kOwner, "bench", kGiB));
  const SandboxId id = TRY(service.create({.tenant = catalog::kOwner,
                                           .template_name = rig.built().name(),
                                           .mounts = {{.source = volume.name, .path = "/data"}}}))
                           .id;
  const vm::Guest& guest = rig.guest(id);
  TRY(vm::run_script(guest,
                     fmt::format("mkdir -p /srv; yes | head -c {}M >/srv/large; : >/srv/empty; "
                                 "cp /srv/large /data; sync /srv/large",
                                 kReadMiB),
                     10min));
  rig.settle();
  for (std::size_t round = 0; round < rounds; ++round) {
    for (const auto& [figure, file] : {std::pair("read_from_disk", "/srv/large"),
                                       std::pair("read_from_volume", "/data/large")}) {
      const Clock::duration idle = TRY(time_reading(guest, "/srv/empty"));
      const std::chrono::duration<double> took = TRY(time_reading(guest, file)) - idle;
      report.record(figure, "MiB/s", kReadMiB / took.count());
    }
  }
  report.compare("read_from_volume_vs_disk", "read_from_volume", "read_from_disk", 0.5, true);
  TRY(service.remove(id));
  return service.volumes.remove(volume);
}

}  // namespace unclone::bench
