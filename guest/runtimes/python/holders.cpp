#include "python/holders.h"

#include <algorithm>

#include "hook.h"
#include "python/call_site.h"
#include "python/held_note.h"
#include "python/raw_frame.h"

namespace unclone::runtimes {
namespace {

/// More than any token needs.
constexpr std::size_t kSmallestBuffer = 128;
/// More than a usual token, which is enough where the code also takes from the place bit by bit.
constexpr std::size_t kSmallestPool = 33;
/// A small value that more objects than this have got is the ID of a request or a record.
constexpr unsigned kMostOwners = 3;
constexpr int kMostCallers = 16;

// NOLINTBEGIN(*-non-const-global-variables)
/// Sets of packages.
PyObject* have_drawn = nullptr;
PyObject* act_after_fork = nullptr;
// NOLINTEND(*-non-const-global-variables)

/// Notes a package when it comes to be in both sets.
void add_package(PyObject* package, PyObject*& set, PyObject* other) {
  if (set == nullptr) set = PySet_New(nullptr);
  if (set == nullptr || PySet_Contains(set, package) != 0 || PySet_Add(set, package) != 0) return;
  if (other == nullptr || PySet_Contains(other, package) != 1) return;
  make_note(Object(PyUnicode_FromFormat(
                "%U has drawn random bytes, and expects to be told of a fork", package)))
      .release();
}

std::size_t smallest_buffer_in(const Place& place) {
  return place.is_drained ? kSmallestPool : kSmallestBuffer;
}

/// Whether a draw that arrives at this call could change no note.
bool is_settled(const CallSite& site, std::size_t size) {
  const std::optional<Place>& place = site.flow.place;
  if (!place || site.keeping.is_final) return true;
  const bool is_large = size >= smallest_buffer_in(*place);
  if (!is_large && place->is_in_loop && !place->is_filled) return true;
  if (site.keeping.runs <= kMostOwners) return false;
  const bool is_local = place->kind == Place::Kind::kVariable && place->root.scope == Scope::kLocal;
  return (is_local && !site.is_generator) || (!is_large && !site.keeping.has_kept_buffer);
}

bool goes_to_caller(const CallSite& site) {
  return site.flow.is_returned && !site.keeping.is_named;
}

/// The same for all callers. Nearly every draw ends here.
bool are_callers_settled(std::size_t size) {
  bool has_drawer = false;
  for (RawFrame frame = RawFrame::running(); frame; frame = frame.caller()) {
    const CallSite* const site = known_call_site(frame.instruction());
    if (site == nullptr || !is_settled(*site, size)) return false;
    if (site->package != nullptr && !std::exchange(has_drawer, true) && !site->has_drawn)
      return false;
    if (!goes_to_caller(*site)) return true;
  }
  return false;
}

/// One draw, as it arrives at a call whose result is stored.
class Store {
 public:
  Store(CallSite& site, const Object& frame, PyObject* drawer)
      : site_(&site),
        place_(&*site.flow.place),
        keeping_(&site.keeping),
        frame_(&frame),
        drawer_(drawer) {}

  void judge(std::size_t size) {
    if (is_settled(*site_, size)) return;
    const Object belongings = belongings_of(*frame_);
    count_run(belongings);
    keeping_->bytes += std::min(size, kSmallestBuffer);
    const std::size_t smallest = smallest_buffer_in(*place_);
    const bool is_pool = keeping_->bytes >= smallest;
    if (keeping_->judged_bytes >= (is_pool ? smallest : 1)) return;
    keeping_->judged_bytes = keeping_->bytes;

    keeping_->has_kept_buffer |= is_pool;
    if (is_pool || is_one_of_a_kind()) return note(belongings, is_pool);
    if (!keeping_->has_kept_buffer && is_repeated()) {
      for (PyObject*& old : keeping_->notes) Py_DecRef(std::exchange(old, nullptr));
    }
  }

 private:
  bool is_local() const { return place_->root.scope == Scope::kLocal; }
  bool is_variable() const { return place_->kind == Place::Kind::kVariable; }
  bool has_owner() const { return !is_variable() && place_->root.scope != Scope::kGlobal; }
  bool is_repeated() const { return keeping_->runs > (has_owner() ? kMostOwners : 1); }

  /// One value may take many draws.
  void count_run(const Object& belongings) {
    const Object mark(PyLong_FromVoidPtr(site_));
    if (belongings && mark) {
      if (PySequence_Contains(belongings.get(), mark.get()) == 1) return;
      PyList_Append(belongings.get(), mark.get());
    }
    // The child of a fork(2) rightly draws its own.
    if (const pid_t own = ::getpid(); std::exchange(keeping_->process, own) != own) {
      keeping_->runs = 0;
    }
    keeping_->runs += keeping_->runs <= kMostOwners ? 1 : 0;
    keeping_->bytes = keeping_->judged_bytes = 0;
  }

  bool is_one_of_a_kind() const {
    if (is_repeated() || place_->is_in_loop) return false;
    if (site_->runs_once) return true;
    return place_->kind != Place::Kind::kCollection && !is_in_a_proxy() && !is_in_a_record();
  }

  /// Such as Flask's `g`, which stands for another object in each request.
  bool is_in_a_proxy() const {
    if (is_variable() || has_owner()) return false;
    PyObject* const root = global_of(*frame_, place_->root.name);
    if (root == nullptr) return false;
    const Object setter = Object::share(reinterpret_cast<PyObject*>(root->ob_type))["__setattr__"];
    return setter && setter.get()->ob_type != &PyWrapperDescr_Type;
  }

  /// An object that is made in a loop, or put among others.
  bool is_in_a_record() const {
    return site_->is_constructor && is_made_as_record(caller_of(*frame_), kMostCallers);
  }

  static bool is_made_as_record(const Object& frame, int callers) {
    const CallSite* const maker = frame && callers > 0 ? call_site_of(frame) : nullptr;
    if (maker == nullptr) return false;
    const std::optional<Place>& place = maker->flow.place;
    if (place && (place->is_in_loop || place->kind == Place::Kind::kCollection)) return true;
    return (maker->flow.is_returned || (maker->is_constructor && !place)) &&
           is_made_as_record(caller_of(frame), callers - 1);
  }

  Object text() const {
    const Object file = file_name_in(Object::share(site_->code)["co_filename"]);
    if (!file) return Object();
    const int line = PyFrame_GetLineNumber(reinterpret_cast<PyFrameObject*>(frame_->get()));
    return Object(
        PyUnicode_FromFormat("%U has drawn random bytes, and may still hold them in %U (%U:%d)",
                             drawer_, place_->name, file.get(), line));
  }

  /// Null if the variable has no value yet.
  Object owner() const {
    Object found = variable_of(*frame_, place_->root.name);
    if (!found) PyErr_Clear();
    return found;
  }

  void note(const Object& belongings, bool is_pool) {
    Object made = make_note(text());
    if (!made) return;
    const Object holder = has_owner() ? owner() : Object();
    if (Object tied = holder ? tie_note(made, holder) : Object()) return keep(std::move(tied));
    if (is_local()) {
      if (belongings) PyList_Append(belongings.get(), made.get());
      return;
    }
    // Nothing tells when a dict that was passed in is freed, and most belong to one request.
    if (!is_pool && holder && PyDict_Check(holder.get())) return;
    keeping_->is_final = is_pool;
    keep(std::move(made));
  }

  void keep(Object made) {
    keeping_->is_named = true;
    const std::size_t slot = std::min<std::size_t>(keeping_->runs, keeping_->notes.size()) - 1;
    Py_DecRef(std::exchange(keeping_->notes[slot], made.release()));
  }

  CallSite* site_;
  const Place* place_;
  Keeping* keeping_;
  const Object* frame_;
  PyObject* drawer_;
};

void ask_callers(std::size_t size) {
  PyObject* drawer = nullptr;
  Object frame = running_frame();
  for (int callers = 0; frame && callers < kMostCallers; ++callers) {
    CallSite* const site = call_site_of(frame);
    if (site == nullptr) return note_gap("some of its draws from the system could not be followed");
    const bool is_drawer = drawer == nullptr && site->package != nullptr;
    if (is_drawer) drawer = site->package;
    if (is_drawer && !std::exchange(site->has_drawn, true)) {
      add_package(drawer, have_drawn, act_after_fork);
    }
    if (const std::optional<Place>& place = site->flow.place) {
      // How much will be read from a device is not known. Its opener is given the worst case.
      const bool is_buffer = size == kWholeDevice && !place->is_in_loop &&
                             (is_drawer || place->kind != Place::Kind::kCollection);
      Store(*site, frame, drawer)
          .judge(is_buffer ? kSmallestBuffer : std::max<std::size_t>(size, 1));
    }
    if (!goes_to_caller(*site) || PyErr_Occurred()) return;
    frame = caller_of(frame);
  }
}

}  // namespace

void find_holder(std::size_t size) {
  if (are_callers_settled(size == kWholeDevice ? kSmallestBuffer : size)) return;
  // Asking can run the program's hooks for imports and audits, and those may draw.
  static const PyThreadState* asking = nullptr;
  const PyThreadState* const own = PyThreadState_Get();
  if (std::exchange(asking, own) == own) return;
  ask_callers(size);
  if (asking == own) asking = nullptr;
}

void suspect_holder() {
  if (const Object package = package_of(running_frame())) {
    add_package(package.get(), act_after_fork, have_drawn);
  }
}

}  // namespace unclone::runtimes
