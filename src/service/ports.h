// What a sandbox's owner allows on its ports.
#pragma once

#include "service/steps.h"

namespace unclone::service {

inline constexpr std::size_t kMostPortRules = 100;

/// A port with no rule is private and wakes nothing, unless the sandbox was created otherwise.
catalog::PortRule rule_of(const SandboxRecord& sandbox, std::uint16_t port);

/// Replaces the port's rule. One that changes nothing is not kept.
Result<void> set_port_rule(Service& service, const SandboxId& id, const catalog::PortRule& rule);

}  // namespace unclone::service
