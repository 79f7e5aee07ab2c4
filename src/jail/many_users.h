// A user namespace with enough IDs to install Debian in. None of them is an account of the host's,
// but for its root.
#pragma once

#include <optional>

#include "base/io/fd.h"
#include "jail/settings.h"

namespace unclone::jail {

/// With an `id` from root, that is its root, and the others follow the IDs of VMMs. Without one,
/// this user is its root, and the others are the user's in /etc/subuid and /etc/subgid.
Result<Fd> make_many_users(std::optional<std::uint32_t> id, const Settings& settings);

/// Whether a cell can have Freedom::root_inside.
bool can_have_many_users(const Settings& settings);

}  // namespace unclone::jail
