// The sandbox's side: an sshd that serves one connection on its standard streams, and its host key.
#pragma once

#include "cli/client.h"

namespace unclone::cli::ssh {

/// The call that runs an sshd which lets in that key, as any user. Nothing listens, and the key is
/// in no file, so neither the sandbox nor a copy of it can be entered with the key again.
ApiCall start_server(const std::string& sandbox, const std::string& public_key);

/// The key that it will present, as "ssh-ed25519 BASE64".
Result<std::string> read_host_key(const Client& client, const std::string& sandbox);

}  // namespace unclone::cli::ssh
