// A sandbox's egress rules, as clients write and read them.
#pragma once

#include "api/v1/fields.h"
#include "net/egress.h"

namespace unclone::api::v1 {

inline const Fields::Names kEgressFields = {"egress", "allow", "deny"};

/// In their canonical form.
Result<std::vector<std::string>> read_destinations(const Fields& rules, std::string_view name);

/// Without `egress`, all else is off if there is an allow list, and otherwise open.
Result<net::Egress> read_egress(const Fields& rules);

Json egress_json(const net::Egress& egress);

}  // namespace unclone::api::v1
