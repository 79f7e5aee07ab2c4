#include "sandbox/boot.h"

#include <fcntl.h>

#include "base/sparse.h"
#include "base/text.h"
#include "image/disk.h"
#include "image/initramfs.h"
#include "sandbox/network.h"
#include "sandbox/renewal.h"
#include "sandbox/transfer.h"
#include "sandbox/warm_up.h"

namespace unclone::sandbox {
namespace {

catalog::OnClone on_clone_of(const image::Recipe& recipe) {
  catalog::OnClone on_clone{.refuse_uncovered = recipe.refuse_uncovered};
  std::ranges::copy_if(recipe.starts, std::back_inserter(on_clone.restarts),
                       &image::Start::restart);
  if (on_clone.restarts.empty()) return on_clone;
  on_clone.ready = recipe.ready;
  on_clone.ready_arguments = recipe.ready_arguments;
  on_clone.ready_timeout_ms = recipe.ready_timeout_ms;
  return on_clone;
}

}  // namespace

Result<Guest> boot(Host& host, const catalog::TemplateContent& content, const Path& disk) {
  const image::Recipe& recipe = content.recipe;
  const vmm::Vmm& backend = *TRY(host.vmm.get());
  const catalog::Blueprint blueprint{
      recipe.size, content.layers, backend.compatibility(), on_clone_of(recipe), {}, recipe.egress};
  const net::Egress egress = egress_or_default(host, recipe.egress);
  TRY(about("network", check_egress(host, egress)));
  vmm::Machine machine = TRY(host.machine_for(blueprint));
  const image::Kernel kernel =
      TRY(image::get_kernel(host.cache, host.settings.kernel, host.progress));
  WorkFolder folder = TRY(host.make_work_folder());
  const vmm::Boot files = TRY(image::prepare_boot(kernel, folder));
  if (disk.empty()) {
    TRY(image::make_blank_disk(folder / vmm::kDiskFile, recipe.disk, image::Journal::without));
  } else {
    const Fd copy = TRY(Fd::open(folder / vmm::kDiskFile, O_WRONLY | O_CREAT | O_EXCL));
    TRY(copy_sparse(TRY(Fd::open(disk, O_RDONLY)), copy));
    TRY(copy.resize(recipe.disk));
  }

  std::unique_ptr<net::Link> link = TRY(plug_in(host, machine, egress));
  std::unique_ptr<vmm::Vm> vm = TRY(backend.boot(folder, machine, files));
  Guest guest = TRY(Guest::connect(std::move(folder), std::move(vm), blueprint));
  guest.link = std::move(link);
  TRY(guest.explain(
      about("the guest did not boot", guest.channel->wait_for_agent(host.settings.boot_timeout))));
  TRY(guest.explain(renew(guest, Novelty::fresh(), kCallTimeout, egress)));
  TRY(guest.explain(claim(guest, recipe.environment)));
  guest.blueprint.kernel =
      printable(trim(TRY(get_bytes(guest, "/proc/sys/kernel/osrelease", 128))));
  return guest;
}

Result<Guest> boot_warm(Host& host, const catalog::TemplateContent& content) {
  Guest guest = TRY(boot(host, content));
  TRY(guest.explain(warm_up(guest, content.recipe, host.progress)));
  return guest;
}

}  // namespace unclone::sandbox
