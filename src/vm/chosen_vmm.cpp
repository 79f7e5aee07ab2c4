#include "vm/chosen_vmm.h"

#include "vm/trials.h"

namespace unclone::vm {

Result<const vmm::Vmm*> ChosenVmm::get() {
  const std::scoped_lock lock(mutex_);
  if (vmm_) return vmm_.get();
  const auto try_kvm = [&](const vmm::Vmm& candidate) {
    return find_kvm_obstacle(candidate, settings_, progress_);
  };
  vmm::Choice choice = TRY(vmm::choose(settings_.preference, {net::Links::why_relayed(), try_kvm}));
  TRY(check_honoured(settings_, *choice.vmm));
  if (!choice.forced)
    progress_(Tell::step, fmt::format("using {}, as {}", choice.vmm->describe(), choice.reason));
  vmm_ = std::move(choice.vmm);
  return vmm_.get();
}

Result<void> check_honoured(const config::Settings& settings, const vmm::Vmm& vmm) {
  const vmm::Abilities abilities = vmm.abilities();
  const auto refuse = [&](std::string_view setting, std::string_view deed) {
    return fail(Fault::internal, "{} is set, but this host's VMM ({}) cannot {}", setting,
                vmm.describe(), deed);
  };
  if (settings.advance_clocks && !abilities.advance_clocks)
    return refuse("advance_clocks", "advance a guest's clocks");
  return {};
}

}  // namespace unclone::vm
