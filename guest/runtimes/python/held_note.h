// A gap that is noted only for as long as something in the program lives.
#pragma once

#include "python/object.h"

namespace unclone::runtimes {

/// The note lasts as long as the object that this returns.
Object make_note(const Object& text);

/// The note lasts no longer than `owner` and the object that this returns. Null, with no exception,
/// if `owner` can have no weak reference.
Object tie_note(const Object& note, const Object& owner);

/// A list that is freed when the call ends. Null under a debugger, which needs the same slot.
Object belongings_of(const Object& frame);

}  // namespace unclone::runtimes
