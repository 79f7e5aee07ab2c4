#include "service/ports.h"

namespace unclone::service {

using catalog::PortRule;

PortRule rule_of(const SandboxRecord& sandbox, std::uint16_t port) {
  const auto found = std::ranges::find(sandbox.details.ports, port, &PortRule::port);
  if (found != sandbox.details.ports.end()) return *found;
  return {port, sandbox.details.other_ports.is_public, sandbox.details.other_ports.wakes};
}

Result<void> set_port_rule(Service& service, const SandboxId& id, const PortRule& rule) {
  const Held held = TRY(hold(service, id, {State::running, State::parked, State::lost}));
  TRY(catalog::amend_sandbox(service.database(), id, [&](SandboxRecord& record) -> Result<void> {
    std::vector<PortRule>& rules = record.details.ports;
    std::erase_if(rules, [&](const PortRule& old) { return old.port == rule.port; });
    const PortRule& others = record.details.other_ports;
    if (rule.is_public == others.is_public && rule.wakes == others.wakes) return {};
    if (rules.size() >= kMostPortRules) {
      return fail(Fault::conflict, "sandbox {} has rules for {} ports, which is the limit", id,
                  kMostPortRules);
    }
    rules.insert(std::ranges::lower_bound(rules, rule.port, {}, &PortRule::port), rule);
    return {};
  }));
  return {};
}

}  // namespace unclone::service
