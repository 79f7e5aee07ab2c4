#include "python/entropy.h"

#include "python/holders.h"
#include "python/intercept.h"

namespace unclone::runtimes {
namespace {

bool is_stopped = false;  // NOLINT(*-non-const-global-variables)

constexpr int kWithKeywords = METH_FASTCALL | METH_KEYWORDS;

/// These are false if the program is to get an exception.
bool before_draw(PyObject* size) {
  // The function itself will complain of a wrong size.
  const Py_ssize_t bytes = PyLong_Check(size) ? PyLong_AsSsize_t(size) : 0;
  if (bytes > 0) find_holder(bytes);
  return forget_error();
}

bool before_open(PyObject* given) {
  if (PyLong_Check(given)) return true;
  // `__fspath__` is the program's code, and is left for the function itself to call.
  const bool is_plain = is_text(given) || PyBytes_Check(given);
  if (!is_plain && ::strcmp(given->ob_type->tp_name, "PosixPath") != 0) return true;
  const Object path(PyOS_FSPath(given));
  // That is Python code, in which a signal's handler may have raised.
  if (!path) return false;
  for (const char* const device : {"/dev/urandom", "/dev/random"}) {
    if (PyBytes_Check(path.get()) ? ::strcmp(PyBytes_AsString(path.get()), device) == 0
                                  : is_text(path.get(), device)) {
      find_holder(kWholeDevice);
    }
  }
  return forget_error();
}

/// kWhich only tells the instances apart.
template <char kWhich>
PyObject* draw(PyObject* module, PyObject* size) {
  return is_stopped || before_draw(size) ? real<draw<kWhich>>(module, size) : nullptr;
}

template <char kWhich, bool (*kBefore)(PyObject*)>
PyObject* with_first(PyObject* module, PyObject* const* arguments, Py_ssize_t count,
                     PyObject* keywords) {
  const bool has_first = count > 0 || (keywords && PyTuple_Size(keywords) > 0);
  if (!is_stopped && has_first && !kBefore(arguments[0])) return nullptr;
  return real<with_first<kWhich, kBefore>>(module, arguments, count, keywords);
}

PyObject* register_at_fork(PyObject* module, PyObject* const* arguments, Py_ssize_t count,
                           PyObject* keywords) {
  for (Py_ssize_t at = 0; !is_stopped && keywords && at < PyTuple_Size(keywords); ++at) {
    if (is_text(PyTuple_GetItem(keywords, at), "after_in_child")) suspect_holder();
  }
  return forget_error() ? real<register_at_fork>(module, arguments, count, keywords) : nullptr;
}

}  // namespace

bool watch_posix(PyObject* made) {
  // It is missing if the C library that Python was built on lacked it.
  intercept<with_first<'g', before_draw>>(made, "getrandom", kWithKeywords);
  return intercept<draw<'u'>>(made, "urandom", METH_O) &&
         intercept<with_first<'p', before_open>>(made, "open", kWithKeywords) &&
         intercept<register_at_fork>(made, "register_at_fork", kWithKeywords);
}

bool watch_io(PyObject* made) {
  return intercept<with_first<'i', before_open>>(made, "open", kWithKeywords);
}

bool watch_ssl(const Object& module) {
  return intercept<draw<'s'>>(module.get(), "RAND_bytes", METH_O);
}

void stop_watching() {
  is_stopped = true;
}

}  // namespace unclone::runtimes
