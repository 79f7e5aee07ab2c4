#include "python/held_note.h"

#include "hook.h"

namespace unclone::runtimes {
namespace {

/// A note is a capsule of the entry. Its context is the text, and null once that is withdrawn.
void withdraw_note(PyObject* note) {
  auto* const text = static_cast<PyObject*>(PyCapsule_GetContext(note));
  if (text == nullptr) return;
  unclone_withdraw(static_cast<unclone_range*>(PyCapsule_GetPointer(note, nullptr)));
  PyCapsule_SetContext(note, nullptr);
  Py_DecRef(text);
}

PyObject* on_owner_freed(PyObject* note, PyObject* /*reference*/) {
  withdraw_note(note);
  return none();
}

PyObject* trace_nothing(PyObject* /*belongings*/, PyObject* /*arguments*/) {
  return none();
}

}  // namespace

Object make_note(const Object& text) {
  Object bytes(text ? PyUnicode_AsEncodedString(text.get(), "utf-8", "backslashreplace") : nullptr);
  if (!bytes) return Object();
  unclone_range* const entry =
      register_range(PyBytes_AsString(bytes.get()), PyBytes_Size(bytes.get()), UNCLONE_UNCOVERED);
  if (entry == nullptr) return Object();
  Object note(PyCapsule_New(entry, nullptr, withdraw_note));
  if (note) {
    PyCapsule_SetContext(note.get(), bytes.release());
  } else {
    unclone_withdraw(entry);
  }
  return note;
}

Object tie_note(const Object& note, const Object& owner) {
  static PyMethodDef method{"withdraw", on_owner_freed, METH_O, nullptr};
  const Object callback(PyCFunction_NewEx(&method, note.get(), nullptr));
  Object reference(callback ? PyWeakref_NewRef(owner.get(), callback.get()) : nullptr);
  if (!reference) PyErr_Clear();
  return reference;
}

/// A frame's only slot for others' use is its trace function, which is not called while nobody
/// traces. Holding the frame itself would keep its variables alive.
Object belongings_of(const Object& frame) {
  static PyMethodDef method{"unclone", trace_nothing, METH_VARARGS, nullptr};
  const Object known = frame["f_trace"];
  if (!known) return Object();
  if (known.get() != Py_None) {
    const bool is_ours = known.get()->ob_type == &PyCFunction_Type &&
                         PyCFunction_GetFunction(known.get()) == trace_nothing;
    return is_ours ? Object::share(PyCFunction_GetSelf(known.get())) : Object();
  }
  Object list(PyList_New(0));
  const Object function(list ? PyCFunction_NewEx(&method, list.get(), nullptr) : nullptr);
  return frame.set("f_trace", function.get()) ? std::move(list) : Object();
}

}  // namespace unclone::runtimes
