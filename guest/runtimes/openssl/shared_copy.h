// OpenSSL 1.1.1, 3 or 4 whose functions can be called: a libcrypto.so, or the copy inside Node.
//
// Its generator is replaced by one that asks the kernel for every draw. That leaves no state to
// clone, in any library context, and needs nothing from the configuration.
#pragma once

#include "preload/module.h"

namespace unclone::runtimes {

bool is_shared_copy(const Module& module);

/// From now on, hears of the TLS contexts that it makes.
void watch_shared_copy(const Module& libcrypto);

/// False if the program has installed a generator of its own, which is left in place.
/// Not while the copy reads its configuration: it may then hold the lock that this takes.
bool replace_generator(const Module& libcrypto);

}  // namespace unclone::runtimes
