// IDs that are made of the time and a value that was drawn once. They must differ between any two
// machines, so the value changes at every restore.
#pragma once

#include "python/object.h"

namespace unclone::runtimes {

/// `module` is bson.objectid, of pymongo or of the package bson.
bool hook_object_id(const Object& module);

/// `module` is _uuid, through which uuid1() uses libuuid. The other forms keep nothing that was
/// drawn: they ask `random` or the system each time.
bool hook_uuid(const Object& module);

}  // namespace unclone::runtimes
