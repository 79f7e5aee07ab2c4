// An owned reference to a Python object.
//
// python.so is built once and serves several versions of CPython. So it calls only functions of the
// stable ABI, and of the structures it reads only a type's first fields, which they have in common.
#pragma once

#include <Python.h>

#include <utility>

namespace unclone::runtimes {

class Object {
 public:
  /// Takes over a new reference, or the null of a call that raised.
  explicit Object(PyObject* owned = nullptr) : object_(owned) {}
  Object(Object&& other) noexcept : object_(other.release()) {}
  Object& operator=(Object&& other) noexcept {
    Py_DecRef(std::exchange(object_, other.release()));
    return *this;
  }
  ~Object() { Py_DecRef(object_); }

  static Object share(PyObject* borrowed) {
    Py_IncRef(borrowed);
    return Object(borrowed);
  }

  explicit operator bool() const { return object_ != nullptr; }
  PyObject* get() const { return object_; }
  PyObject* release() { return std::exchange(object_, nullptr); }

  /// These pass on a null, so a chain of them needs one check.
  Object operator[](const char* attribute) const {
    return Object(object_ ? PyObject_GetAttrString(object_, attribute) : nullptr);
  }
  template <class... Objects>
  Object operator()(Objects*... arguments) const {
    if (object_ == nullptr || ((arguments == nullptr) || ...)) return Object();
    return Object(PyObject_CallFunctionObjArgs(object_, arguments..., nullptr));
  }
  long number() const { return object_ ? PyLong_AsLong(object_) : -1; }
  bool set(const char* attribute, PyObject* value) const {
    return object_ != nullptr && value != nullptr &&
           PyObject_SetAttrString(object_, attribute, value) == 0;
  }

 private:
  PyObject* object_;
};

inline PyObject* none() {
  return Object::share(Py_None).release();
}

inline bool is_text(PyObject* object) {
  return object != nullptr && PyUnicode_Check(object);
}

inline bool is_text(PyObject* object, const char* text) {
  return is_text(object) && PyUnicode_CompareWithASCIIString(object, text) == 0;
}

/// A hook's failures are not the program's. False for one that is, such as KeyboardInterrupt.
inline bool forget_error() {
  if (PyErr_Occurred() == nullptr) return true;
  if (PyErr_ExceptionMatches(PyExc_Exception) == 0) return false;
  PyErr_Clear();
  return true;
}

/// 12 for 3.12, and 0 for any before 3.10.
inline int minor_version() {
  // NOLINTNEXTLINE(bugprone-dynamic-static-initializers): its callers hold the GIL
  static const int minor = [] {
    const char* const text = Py_GetVersion();
    return ::strncmp(text, "3.1", 3) == 0 && text[3] != '.' ? 10 + (text[3] - '0') : 0;
  }();
  return minor;
}

/// A module that is in no list of modules.
inline Object make_module(const char* name, PyMethodDef* functions) {
  Object module(PyModule_New(name));
  if (module && PyModule_AddFunctions(module.get(), functions) == 0) return module;
  return Object();
}

}  // namespace unclone::runtimes
