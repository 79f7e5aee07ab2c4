// The master key, from a file or a command. No error shows any of it.
#pragma once

#include "store/settings.h"

namespace unclone::store {

Result<Secret> load_master_key(const KeySource& source);
/// Durably replaces the file in one step.
Result<void> save_master_key(const Path& file, const Secret& key);
bool lacks_key_file(const KeySource& source);
/// "the master key ...", for messages.
std::string describe_key(const KeySource& source);

}  // namespace unclone::store
