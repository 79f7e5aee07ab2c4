// Making a guest's programs trust the authority behind which credentials are added.
#pragma once

#include "intercept/authority.h"
#include "store/store.h"
#include "vm/guest.h"

namespace unclone::vm {

/// There is one for each store, as tenants may share a bake.
Result<std::shared_ptr<const intercept::Authority>> authority_of(const store::Store& store);

/// Adds it to the system's and Java's trust stores, unless the guest's blueprint says that they
/// have it. A store that cannot be written is passed over. The workload may be frozen.
Result<void> install_authority(Guest& guest, const intercept::Authority& authority);

/// For the programs that bring a store of their own, but for the variables that the guest's
/// template sets itself. Some of these override a program's own choice, so they are only for the
/// processes of a bake and for sandboxes with credentials.
std::vector<std::string> trust_variables(const catalog::Blueprint& blueprint);

/// Whether the containers that start from now on get the system's store and those variables.
Result<void> pass_trust_to_containers(const Guest& guest, bool passes);

}  // namespace unclone::vm
