// A call in Python code that has led to a draw from the system. Each is examined once.
#pragma once

#include <array>
#include <cstddef>

#include "python/flow.h"

namespace unclone::runtimes {

/// How the place of a call has been used. A run is one run of the function that has the call.
struct Keeping {
  pid_t process = 0;
  unsigned runs = 0;
  /// What the latest run has drawn, and what of that has been judged.
  std::size_t bytes = 0;
  std::size_t judged_bytes = 0;
  bool has_kept_buffer = false;
  /// It has a note that nothing will withdraw.
  bool is_final = false;
  /// It has a note that outlasts the run, so its callers need none.
  bool is_named = false;
  /// Owned: of the first runs, and of the latest.
  std::array<PyObject*, 4> notes{};
};

struct CallSite {
  /// Owned, so that no other code gets its address.
  PyObject* code = nullptr;
  /// As RawFrame has it.
  std::uintptr_t instruction = 0;
  Flow flow;
  /// Owned: the name of the package, or of the main script. Null in the standard library, and where
  /// nothing that is drawn matters.
  PyObject* package = nullptr;
  /// The body of a module or a class.
  bool runs_once = false;
  bool is_generator = false;
  bool is_constructor = false;
  bool has_drawn = false;
  Keeping keeping;
};

/// The call that `frame` is in. Null, perhaps with an exception set, if it cannot be examined.
CallSite* call_site_of(const Object& frame);

/// Null if it has not been examined.
const CallSite* known_call_site(std::uintptr_t instruction);

/// As in CallSite. `frame` may be null.
Object package_of(const Object& frame);

inline Object running_frame() {
  return Object::share(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
}

inline Object caller_of(const Object& frame) {
  return Object(
      reinterpret_cast<PyObject*>(PyFrame_GetBack(reinterpret_cast<PyFrameObject*>(frame.get()))));
}

/// Borrowed. Null if there is none.
inline PyObject* global_of(const Object& frame, PyObject* name) {
  const Object globals = frame["f_globals"];
  return globals && name ? PyDict_GetItem(globals.get(), name) : nullptr;
}

/// A variable that is not global. Null, perhaps with an exception set, if it has no value.
Object variable_of(const Object& frame, PyObject* name);

/// The last part of a path. Null for null.
Object file_name_in(const Object& path);

}  // namespace unclone::runtimes
