// python.so: loaded into a Python process before its interpreter starts.
//
// Every interpreter imports the built-in module `posix` as it sets up importing. Taking the place
// of that module's init function gets the hook in with no file on Python's path and no variable,
// so it holds in virtual environments and with -I, -S and -E, and leaves `sitecustomize` alone.
#include "hook.h"
#include "python/entropy.h"
#include "python/epoch.h"
#include "python/finder.h"
#include "python/object.h"

// Only builds without the GIL have it. Their objects are laid out differently.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" __attribute__((weak)) void _Py_DecRefShared(PyObject*);

namespace unclone::runtimes {
namespace {

// NOLINTBEGIN(*-non-const-global-variables)
PyObject* (*init_posix)() = nullptr;
PyObject* (*init_io)() = nullptr;
// NOLINTEND(*-non-const-global-variables)

bool is_recognised_version() {
  return minor_version() >= 10 && minor_version() <= 15 && _Py_DecRefShared == nullptr;
}

PyObject* watched(PyObject* made, bool (*watch)(PyObject*)) {
  if (made != nullptr && !watch(made)) note_gap("its draws from the system cannot be seen");
  return made;
}

void hook_interpreter() {
  static bool hooked = false;
  if (std::exchange(hooked, true)) {
    stop_watching();
    return note_gap("it has started a second Python interpreter");
  }
  if (PyBaseObject_Type.tp_basicsize == sizeof(PyObject) && install_finder()) {
    start_epochs();
    account_for(reinterpret_cast<const void*>(Py_GetVersion));
    return note_covered("python");
  }
  PyErr_Clear();
  note_gap("this build of Python is not recognised");
}

__attribute__((constructor)) void hook_python() {
  if (!is_recognised_version()) return note_gap("this version of Python is not recognised");
  for (_inittab* module = PyImport_Inittab; module->name != nullptr; ++module) {
    if (::strcmp(module->name, "posix") == 0) {
      init_posix = std::exchange(module->initfunc, [] {
        hook_interpreter();
        return watched(init_posix(), watch_posix);
      });
    } else if (::strcmp(module->name, "_io") == 0) {
      init_io = std::exchange(module->initfunc, [] { return watched(init_io(), watch_io); });
    }
  }
}

}  // namespace
}  // namespace unclone::runtimes
