// New sandboxes between the daemon and the user: each has its ID printed, or is removed.
#pragma once

#include "cli/client.h"

namespace unclone::cli {

/// For a call that starts sandboxes. A stop signal does not end it, as its answer is the only way
/// to learn what to remove.
Result<Json> start_sandboxes(const Client& client, const ApiCall& call);

/// Prints a sandbox or a list of them. After a stop signal, or if that fails, they are removed.
Result<int> hand_over(const Client& client, const Json& started, bool as_json);

/// Also after a stop signal. A failure is a warning.
void remove_unwanted(const Client& client, const std::string& id);

}  // namespace unclone::cli
