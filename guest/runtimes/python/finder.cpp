#include "python/finder.h"

#include <array>

#include "hook.h"
#include "python/entropy.h"
#include "python/ids.h"
#include "python/numpy_support.h"
#include "python/object.h"
#include "python/random_type.h"
#include "python/torch.h"

namespace unclone::runtimes {
namespace {

struct Hook {
  const char* module;
  /// Runs once the module has, before its importer gets it.
  bool (*apply)(const Object& module);
  const char* covered;
  const char* gap;
};

/// Each of its workers seeds `random` with bytes from the system, which would count as the
/// program's own seed. Giving no seed does the same.
bool hook_gunicorn(const Object& module) {
  return module["seed"] && module.set("seed", module["random"]["seed"].get());
}

constexpr std::array kHooks = {
    Hook{"_random", replace_random_type, "random", "Python's random module is not recognised"},
    Hook{"numpy.random.mtrand", hook_numpy, "numpy", "this version of numpy is not recognised"},
    Hook{"torch", hook_torch, "torch", "this version of PyTorch is not recognised"},
    Hook{"bson.objectid", hook_object_id, "bson", "this version of bson is not recognised"},
    Hook{"_uuid", hook_uuid, "uuid", "Python's uuid module is not recognised"},
    Hook{"_ssl", watch_ssl, "ssl", "Python's ssl module is not recognised"},
    Hook{"gunicorn.util", hook_gunicorn, "gunicorn", "this version of gunicorn is not recognised"},
};

const Hook* hook_for(PyObject* name) {
  for (const Hook& hook : kHooks) {
    if (is_text(name, hook.module)) return &hook;
  }
  return nullptr;
}

PyObject* create_module(PyObject* loader, PyObject* spec) {
  return Object::share(loader)["real"]["create_module"](spec).release();
}

PyObject* exec_module(PyObject* loader, PyObject* borrowed) {
  const Object module = Object::share(borrowed);
  const Object real = Object::share(loader)["real"];
  if (!real || !module["__spec__"].set("loader", real.get()) ||
      !module.set("__loader__", real.get()) || !real["exec_module"](borrowed)) {
    return nullptr;
  }
  if (const Hook* const hook = hook_for(module["__name__"].get())) {
    if (hook->apply(module)) {
      note_covered(hook->covered);
    } else {
      note_gap(hook->gap);
    }
  }
  return forget_error() ? none() : nullptr;
}

/// For programs that find a spec only to ask its loader for a package's files.
PyObject* real_attribute(PyObject* loader, PyObject* name) {
  const Object real = Object::share(loader)["real"];
  return real ? PyObject_GetAttr(real.get(), name) : nullptr;
}

/// The spec's loader becomes one that calls the real one, and then the hook.
PyObject* with_our_loader(Object spec) {
  static std::array functions = {PyMethodDef{"create_module", create_module, METH_O, nullptr},
                                 PyMethodDef{"exec_module", exec_module, METH_O, nullptr},
                                 PyMethodDef{"__getattr__", real_attribute, METH_O, nullptr},
                                 PyMethodDef{}};
  // A folder of that name with no __init__.py has no loader yet.
  if (spec["loader"].get() == Py_None) return spec.release();
  const Object loader = make_module("unclone_loader", functions.data());
  if (!loader.set("real", spec["loader"].get()) || !spec.set("loader", loader.get()))
    return nullptr;
  return spec.release();
}

PyObject* find_spec(PyObject* self, PyObject* arguments, PyObject* keywords) {
  if (PyTuple_Size(arguments) == 0 || !hook_for(PyTuple_GetItem(arguments, 0))) return none();
  PyObject* const finders = PySys_GetObject("meta_path");
  // Only those behind this one: the others have had their turn, or are asking on their own account.
  const Py_ssize_t own = PySequence_Index(finders, self);
  if (own < 0) return nullptr;
  for (Py_ssize_t at = own + 1; at < PySequence_Size(finders); ++at) {
    const Object find = Object(PySequence_GetItem(finders, at))["find_spec"];
    if (!find) {
      PyErr_Clear();
      continue;
    }
    Object spec(PyObject_Call(find.get(), arguments, keywords));
    if (!spec) return nullptr;
    if (spec.get() != Py_None) return with_our_loader(std::move(spec));
  }
  return none();
}

}  // namespace

bool install_finder() {
  static std::array functions = {
      PyMethodDef{"find_spec",
                  reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(find_spec)),
                  METH_VARARGS | METH_KEYWORDS, nullptr},
      PyMethodDef{}};
  PyObject* const finders = PySys_GetObject("meta_path");
  const Object finder = make_module("unclone_finder", functions.data());
  // Programs that list the finders expect each to have one, as classes and their instances do.
  return finders != nullptr && finder.set("__module__", finder["__name__"].get()) &&
         PyList_Insert(finders, 0, finder.get()) == 0;
}

}  // namespace unclone::runtimes
