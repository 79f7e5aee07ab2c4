// Takes the place of the C function behind a function of a built-in or extension module.
#pragma once

#include <cstring>

#include "python/object.h"

namespace unclone::runtimes {

/// The function whose place `kOurs` has taken.
template <auto kOurs>
inline decltype(kOurs) real = nullptr;  // NOLINT(*-non-const-global-variables)

/// `made` is a module or its definition. False unless it has the function, with these flags.
template <auto kOurs>
bool intercept(PyObject* made, const char* name, int flags) {
  if (real<kOurs> != nullptr) return true;
  if (made == nullptr) return false;
  const PyModuleDef* const definition = made->ob_type == &PyModuleDef_Type
                                            ? reinterpret_cast<PyModuleDef*>(made)
                                            : PyModule_GetDef(made);
  PyMethodDef* method = definition ? definition->m_methods : nullptr;
  for (; method != nullptr && method->ml_name != nullptr; ++method) {
    if (method->ml_flags != flags || ::strcmp(method->ml_name, name) != 0) continue;
    real<kOurs> = reinterpret_cast<decltype(kOurs)>(reinterpret_cast<void (*)()>(method->ml_meth));
    method->ml_meth = reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(kOurs));
    return true;
  }
  return false;
}

}  // namespace unclone::runtimes
