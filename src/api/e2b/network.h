// E2B's egress rules, in which allow wins over deny, as Unclone's, in which deny wins.
#pragma once

#include "api/v1/fields.h"
#include "net/egress.h"

namespace unclone::api::e2b {

/// From allowOut and denyOut. Empty if neither they nor `internet` ask for anything. What none of
/// them decides is open only if `host_is_open`: a list must not open more than it names.
Result<std::optional<net::Egress>> read_rules(const v1::Fields& network,
                                              std::optional<bool> internet, bool host_is_open);

/// The rules in force, which need not be written as they were given.
Json rules_json(const net::Egress& egress);

}  // namespace unclone::api::e2b
