// The functions by which Python code draws from the system. Each tells holders.h first.
//
// Only the C function behind each is changed, so the objects that programs see are Python's own.
#pragma once

#include "python/object.h"

namespace unclone::runtimes {

/// These take what the init functions of `posix` and `_io` return. False if a function is missing.
bool watch_posix(PyObject* made);
bool watch_io(PyObject* made);

bool watch_ssl(const Object& module);

/// What has been learnt belongs to the first interpreter.
void stop_watching();

}  // namespace unclone::runtimes
