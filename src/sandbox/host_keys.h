// New SSH host keys, in the files' formats that OpenSSH describes in its PROTOCOL.key.
#pragma once

#include <vector>

#include "base/result.h"
#include "wire/lifecycle.h"

namespace unclone::sandbox {

/// An Ed25519 and an ECDSA P-256 key. No RSA: finding its primes takes longer than a restore.
Result<std::vector<wire::HostKey>> make_host_keys();

}  // namespace unclone::sandbox
