#include "python/numpy_support.h"

#include <array>
#include <cstdlib>

#include "file_text.h"
#include "hook.h"
#include "python/epoch.h"
#include "python/numpy_sfc64.h"

namespace unclone::runtimes {
namespace {

struct Attachment {
  Epoch seeded;
  std::array<unclone_range*, 4> ranges;
};

// NOLINTBEGIN(*-non-const-global-variables)
/// From an object's address to a capsule with its Attachment. It outlives every module.
PyObject* attachments = nullptr;
std::array<destructor, 8> real_destructors{};
size_t watched_types = 0;
// NOLINTEND(*-non-const-global-variables)

Object key_of(PyObject* owner) {
  return Object(PyLong_FromVoidPtr(owner));
}

Attachment* attachment_in(PyObject* capsule) {
  return static_cast<Attachment*>(PyCapsule_GetPointer(capsule, nullptr));
}

void free_attachment(PyObject* capsule) {
  Attachment* const attachment = attachment_in(capsule);
  for (unclone_range* const range : attachment->ranges) unclone_withdraw(range);
  ::free(attachment);
}

/// May be called while an exception is on its way.
void drop_attachment(PyObject* owner) {
  const Object key = key_of(owner);
  if (key && PyDict_GetItem(attachments, key.get())) PyDict_DelItem(attachments, key.get());
}

template <size_t kNumber>
void destroy_watched(PyObject* owner) {
  drop_attachment(owner);
  real_destructors[kNumber](owner);
}

PyObject* watch(PyObject* /*module*/, PyObject* arguments) {
  constexpr std::array kOurs = {destroy_watched<0>, destroy_watched<1>, destroy_watched<2>,
                                destroy_watched<3>, destroy_watched<4>, destroy_watched<5>,
                                destroy_watched<6>, destroy_watched<7>};
  PyTypeObject* type = nullptr;
  if (PyArg_ParseTuple(arguments, "O!", &PyType_Type, &type) == 0) return nullptr;
  if (watched_types == kOurs.size()) return PyErr_NoMemory();
  real_destructors[watched_types] = type->tp_dealloc;
  type->tp_dealloc = kOurs[watched_types++];
  return none();
}

PyObject* patch(PyObject* /*module*/, PyObject* arguments) {
  PyTypeObject* type = nullptr;
  const char* name = nullptr;
  PyObject* value = nullptr;
  if (PyArg_ParseTuple(arguments, "O!sO", &PyType_Type, &type, &name, &value) == 0) return nullptr;
  const unsigned long immutable = type->tp_flags & Py_TPFLAGS_IMMUTABLETYPE;
  type->tp_flags &= ~immutable;
  const bool done = Object::share(reinterpret_cast<PyObject*>(type)).set(name, value);
  type->tp_flags |= immutable;
  type->tp_vectorcall = nullptr;  // Newer Cython constructs through it, past __init__.
  return done ? none() : nullptr;
}

PyObject* attach(PyObject* /*module*/, PyObject* arguments) {
  PyObject* owner = nullptr;
  PyObject* parts = nullptr;
  unsigned long long seeded = 0;
  if (PyArg_ParseTuple(arguments, "OO!K", &owner, &PyTuple_Type, &parts, &seeded) == 0) {
    return nullptr;
  }
  auto* const attachment = static_cast<Attachment*>(::calloc(1, sizeof(Attachment)));
  if (attachment == nullptr) return PyErr_NoMemory();
  attachment->seeded = seeded;
  const Object capsule(PyCapsule_New(attachment, nullptr, free_attachment));
  const Object key = key_of(owner);
  if (!capsule || !key) return nullptr;
  for (Py_ssize_t at = 0; at < PyTuple_Size(parts); ++at) {
    Py_ssize_t offset = 0;
    Py_ssize_t size = 0;
    unsigned action = 0;
    if (PyArg_ParseTuple(PyTuple_GetItem(parts, at), "nnI", &offset, &size, &action) == 0) {
      return nullptr;
    }
    if (std::cmp_equal(at, attachment->ranges.size()) || offset < 0 || size < 0 ||
        offset + size > owner->ob_type->tp_basicsize) {
      PyErr_SetString(PyExc_ValueError, "the parts do not fit the object");
      return nullptr;
    }
    attachment->ranges[at] =
        register_state(reinterpret_cast<char*>(owner) + offset, size, action, seeded);
  }
  return PyDict_SetItem(attachments, key.get(), capsule.get()) == 0 ? none() : nullptr;
}

PyObject* detach(PyObject* /*module*/, PyObject* owner) {
  drop_attachment(owner);
  return PyErr_Occurred() ? nullptr : none();
}

PyObject* attached_since(PyObject* /*module*/, PyObject* owner) {
  const Object key = key_of(owner);
  if (!key) return nullptr;
  PyObject* const capsule = PyDict_GetItem(attachments, key.get());
  return capsule ? PyLong_FromUnsignedLongLong(attachment_in(capsule)->seeded) : none();
}

PyObject* read_epoch(PyObject* /*module*/, PyObject* /*nothing*/) {
  return PyLong_FromUnsignedLongLong(current_epoch());
}

PyObject* memory(PyObject* /*module*/, PyObject* owner) {
  return PyBytes_FromStringAndSize(reinterpret_cast<char*>(owner), owner->ob_type->tp_basicsize);
}

}  // namespace

bool hook_numpy(const Object& module) {
  static std::array functions = {PyMethodDef{"watch", watch, METH_VARARGS, nullptr},
                                 PyMethodDef{"patch", patch, METH_VARARGS, nullptr},
                                 PyMethodDef{"attach", attach, METH_VARARGS, nullptr},
                                 PyMethodDef{"detach", detach, METH_O, nullptr},
                                 PyMethodDef{"attached_since", attached_since, METH_O, nullptr},
                                 PyMethodDef{"epoch", read_epoch, METH_NOARGS, nullptr},
                                 PyMethodDef{"memory", memory, METH_O, nullptr},
                                 PyMethodDef{"guard_sfc64", guard_sfc64, METH_O, nullptr},
                                 PyMethodDef{}};
  // numpy's types are made once in a process, however often it is imported.
  static bool hooked = false;
  if (attachments != nullptr) return hooked;
  attachments = PyDict_New();
  const char* const path = UNCLONE_HOOK_FILE("numpy_hook.py");
  const FileText source(path);
  if (attachments == nullptr || !source) return false;
  const Object code(Py_CompileString(source.get(), path, Py_file_input));
  if (!code) return false;
  const Object script = make_module("unclone_numpy", &functions.back());
  if (!script.set("native", make_module("native", functions.data()).get()) ||
      !script.set("__builtins__", PyEval_GetBuiltins())) {
    return false;
  }
  PyObject* const names = PyModule_GetDict(script.get());
  hooked = Object(PyEval_EvalCode(code.get(), names, names)) && script["install"](module.get());
  return hooked;
}

}  // namespace unclone::runtimes
