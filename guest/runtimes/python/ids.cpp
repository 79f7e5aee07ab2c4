#include "python/ids.h"

#include <array>

#include "hook.h"
#include "python/intercept.h"

namespace unclone::runtimes {
namespace {

// NOLINTBEGIN(*-non-const-global-variables)
/// Each restore clears it.
bool is_counter_own = true;
/// Zero until the first restore.
std::array<char, 2> sequence_change{};
// NOLINTEND(*-non-const-global-variables)

/// An ID only ever gets a copy of this value, so it can be rewritten in place. It is never freed,
/// and a process has only one, and one more after each fork(2).
Object make_process_value(Py_ssize_t size) {
  Object value(PyBytes_FromStringAndSize(nullptr, size));
  if (!value) return value;
  char* const bytes = PyBytes_AsString(Object::share(value.get()).release());
  register_range(bytes, size, UNCLONE_REFILL);
  if (!draw_from_kernel(bytes, size)) return Object(PyErr_SetFromErrno(PyExc_OSError));
  return value;
}

PyObject* random_bytes(PyObject* size, PyObject* /*nothing*/) {
  return make_process_value(PyLong_AsSsize_t(size)).release();
}

/// `parts` has the class, and its real lock's __enter__.
PyObject* enter_lock(PyObject* parts, PyObject* /*nothing*/) {
  Object result = Object::share(PyTuple_GetItem(parts, 1))();
  if (result && !__atomic_exchange_n(&is_counter_own, true, __ATOMIC_SEQ_CST)) {
    std::uint32_t start = 0;
    draw_from_kernel(&start, sizeof start);
    Object::share(PyTuple_GetItem(parts, 0))
        .set("_inc", Object(PyLong_FromUnsignedLong(start % 0xFF'FFFF)).get());
    PyErr_Clear();
  }
  return result.release();
}

/// The counter is a new object after each ID, so it cannot be registered. Its lock renews it.
Object make_renewing_lock(const Object& type) {
  static PyMethodDef enter{"__enter__", enter_lock, METH_NOARGS, nullptr};
  const Object real_lock = type["_inc_lock"];
  const Object real_enter = real_lock["__enter__"];
  if (!real_enter) return Object();
  const Object parts(PyTuple_Pack(2, type.get(), real_enter.get()));
  const Object lock_type(
      PyObject_CallFunction(reinterpret_cast<PyObject*>(&PyType_Type), "s(){}", "lock"));
  if (!parts ||
      !lock_type.set("__enter__", Object(PyCFunction_NewEx(&enter, parts.get(), nullptr)).get())) {
    return Object();
  }
  for (const char* const name : {"__exit__", "acquire", "release", "locked"}) {
    if (!lock_type.set(name, real_lock[name].get())) return Object();
  }
  return lock_type();
}

/// A new clock sequence is how RFC 9562 keeps IDs apart when a node's clock may repeat.
PyObject* generate_time_safe(PyObject* module, PyObject* nothing) {
  constexpr Py_ssize_t kSize = 16;
  constexpr int kSequenceAt = 8;
  const Object made(real<generate_time_safe>(module, nothing));
  const Object id(made ? PySequence_GetItem(made.get(), 0) : nullptr);
  if (!id) return nullptr;
  if (PyBytes_Size(id.get()) == kSize) {
    // Nobody else has seen it yet. The top two bits are the variant.
    char* const sequence = PyBytes_AsString(id.get()) + kSequenceAt;
    sequence[0] = static_cast<char>(sequence[0] ^ (sequence_change[0] & 0x3F));
    sequence[1] = static_cast<char>(sequence[1] ^ sequence_change[1]);
  }
  return Object::share(made.get()).release();
}

}  // namespace

bool hook_object_id(const Object& module) {
  static PyMethodDef maker{"_random_bytes", random_bytes, METH_NOARGS, nullptr};
  const Object type = module["ObjectId"];
  if (!type) return false;
  // Before pymongo 3.8 the value was a hash of the host's name.
  const bool is_old = PyObject_HasAttrString(type.get(), "_machine_bytes") == 1;
  const char* const name = is_old ? "_machine_bytes" : "_ObjectId__random";
  const Py_ssize_t size = is_old ? 3 : 5;
  const Object known = type[name];
  if (!known || PyBytes_Size(known.get()) != size || type["_inc"].number() < 0) return false;
  const Object lock = make_renewing_lock(type);
  if (!lock) return false;
  // The child of a fork(2) gets its value from this function.
  const Object function(PyCFunction_NewEx(&maker, Object(PyLong_FromSsize_t(size)).get(), nullptr));
  if (!is_old && !(module[maker.ml_name] && module.set(maker.ml_name, function.get())))
    return false;
  register_range(&is_counter_own, sizeof is_counter_own, UNCLONE_WIPE);
  return type.set(name, make_process_value(size).get()) && type.set("_inc_lock", lock.get());
}

bool hook_uuid(const Object& module) {
  register_range(sequence_change.data(), sequence_change.size(), UNCLONE_REFILL);
  return intercept<generate_time_safe>(module.get(), "generate_time_safe", METH_NOARGS);
}

}  // namespace unclone::runtimes
