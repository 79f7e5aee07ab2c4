#include "python/call_site.h"

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "python/raw_frame.h"

#pragma weak PyFrame_GetLasti  // From 3.11 on.
// From 3.12 on.
// NOLINTNEXTLINE(readability-redundant-declaration)
extern "C" __attribute__((weak)) PyObject* PyFrame_GetVar(PyFrameObject*, PyObject*);

namespace unclone::runtimes {
namespace {

/// They return what they draw.
constexpr std::array<std::string_view, 4> kSources = {"pathlib", "random", "secrets", "uuid"};

/// What these keep is renewed, or means nothing outside the sandbox. The same is true of the
/// standard library, whose only lasting value is the key between multiprocessing's own processes.
constexpr auto kHarmless = std::to_array<std::string_view>({
    "unclone_numpy",
    "bson.objectid",
    // The names and keys of the channels between a kernel and its client.
    "IPython",
    "comm",
    "ipykernel",
    "jupyter_client",
    "unclone_interpreter",
    // The boundaries in a request's body, which lives on until a collection of garbage.
    "aiohttp.multipart",
    "httpx._multipart",
    "httpx2._multipart",
    // Keys of tables in memory, and names in a log or inside a query.
    "openai.lib.bedrock",
    "opentelemetry.context",
    "sqlalchemy.sql",
    "websockets",
});

constexpr std::size_t kSlots = 4096;
constexpr std::size_t kMostSites = kSlots / 4 * 3;

// NOLINTBEGIN(*-non-const-global-variables)
std::array<CallSite*, kSlots> call_sites{};
std::size_t site_count = 0;
// NOLINTEND(*-non-const-global-variables)

CallSite*& slot_for(std::uintptr_t instruction) {
  for (std::size_t at = (instruction / 2) + (instruction >> 20);; ++at) {
    CallSite*& site = call_sites[at % kSlots];
    if (site == nullptr || site->instruction == instruction) return site;
  }
}

/// Instructions follow the fields of their code. In 3.10 they do not, and any unique number serves.
std::uintptr_t address_of(const Object& code, long offset) {
  const auto start = reinterpret_cast<std::uintptr_t>(code.get());
  if (minor_version() == 10) return (start << 16) + offset;
  return start + code.get()->ob_type->tp_basicsize + offset;
}

/// In bytes.
long offset_in(const Object& frame) {
  if (minor_version() > 10) return PyFrame_GetLasti(reinterpret_cast<PyFrameObject*>(frame.get()));
  static PyObject* const name = PyUnicode_InternFromString("f_lasti");
  return Object(PyObject_GetAttr(frame.get(), name)).number();
}

/// Empty if the global is no text. It lasts until Python code runs.
std::string_view global_text(const Object& globals, const char* name) {
  PyObject* const value = globals ? PyDict_GetItemString(globals.get(), name) : nullptr;
  const char* const text = is_text(value) ? PyUnicode_AsUTF8AndSize(value, nullptr) : nullptr;
  if (text == nullptr) PyErr_Clear();
  return text ? text : "";
}

/// Empty for the main script.
std::string_view module_of(const Object& globals) {
  const std::string_view name = global_text(globals, "__name__");
  return name == "__main__" || name == "__mp_main__" ? global_text(globals, "__package__") : name;
}

bool is_within(std::string_view module, const auto& packages) {
  return std::ranges::any_of(packages, [&](std::string_view package) {
    return module.starts_with(package) &&
           (module.size() == package.size() || module[package.size()] == '.');
  });
}

/// A cache keeps what a function returns, and no instruction shows that.
std::optional<Place> cache_of(const Object& frame, const Object& code) {
  PyObject* const name = code["co_name"].get();
  const Object caller = caller_of(frame);
  if (caller && module_of(caller["f_globals"]) == "functools" &&
      is_text(caller["f_code"]["co_name"].get(), "__get__")) {
    const Object locals = code["co_varnames"];
    if (!name || !locals || PyTuple_Size(locals.get()) == 0) return std::nullopt;
    return Place{Place::Kind::kMember, {PyTuple_GetItem(locals.get(), 0), Scope::kParameter}, name};
  }
  PyObject* const function = global_of(frame, name);
  if (function && std::string_view(function->ob_type->tp_name) == "functools._lru_cache_wrapper") {
    return Place{Place::Kind::kVariable, {name, Scope::kGlobal}, name};
  }
  return std::nullopt;
}

std::optional<CallSite> examine(const Object& frame, const Object& code, long offset) {
  CallSite site;
  site.instruction = address_of(code, offset);
  Object package = package_of(frame);
  if (!package) {
    site.flow.is_returned = is_within(module_of(frame["f_globals"]), kSources);
    return site;
  }
  const std::optional<Flow> flow = follow_result(code, static_cast<int>(offset / 2));
  if (!flow) return std::nullopt;
  site.flow = *flow;
  if (const auto cache = flow->is_returned ? cache_of(frame, code) : std::nullopt) {
    site.flow.place = cache;
  }
  const long flags = code["co_flags"].number();
  site.runs_once = (flags & CO_OPTIMIZED) == 0;
  site.is_generator = (flags & (CO_GENERATOR | CO_ASYNC_GENERATOR)) != 0;
  const Object name = code["co_name"];
  site.is_constructor = is_text(name.get(), "__init__") || is_text(name.get(), "__post_init__");
  site.package = package.release();
  return site;
}

}  // namespace

Object file_name_in(const Object& path) {
  const Object parts = path["rpartition"](Object(PyUnicode_FromString("/")).get());
  return Object(parts ? PySequence_GetItem(parts.get(), 2) : nullptr);
}

Object package_of(const Object& frame) {
  const Object globals = frame["f_globals"];
  const std::string_view module = module_of(globals);
  if (!globals || is_within(module, kHarmless)) return Object();
  if (module.empty()) {
    PyObject* const path = PyDict_GetItemString(globals.get(), "__file__");
    return is_text(path) ? file_name_in(Object::share(path))
                         : Object(PyUnicode_FromString("the main script"));
  }
  const auto length = static_cast<Py_ssize_t>(std::min(module.find('.'), module.size()));
  Object package(PyUnicode_FromStringAndSize(module.data(), length));
  PyObject* const standard = PySys_GetObject("stdlib_module_names");
  if (package && standard && PySequence_Contains(standard, package.get()) == 1) return Object();
  return package;
}

/// Asking for `f_locals` would copy all variables to a dict, where they would outlive a `del`.
Object variable_of(const Object& frame, PyObject* name) {
  auto* const record = reinterpret_cast<PyFrameObject*>(frame.get());
  if (minor_version() >= 12) return Object(PyFrame_GetVar(record, name));
  const Object code(reinterpret_cast<PyObject*>(PyFrame_GetCode(record)));
  const std::array kinds = {code["co_varnames"], code["co_cellvars"], code["co_freevars"]};
  PyObject* const* slot = RawFrame::variables_of(frame);
  PyObject* value = nullptr;
  bool is_cell = false;
  for (const Object& names : kinds) {
    if (!names) return Object();
    for (Py_ssize_t at = 0; at < PyTuple_Size(names.get()); ++at) {
      PyObject* const own = PyTuple_GetItem(names.get(), at);
      is_cell |= own == name && &names != kinds.data();
      // In 3.11, a parameter that is also a cell has one slot for both.
      if (minor_version() == 11 && &names == &kinds[1] &&
          PySequence_Contains(kinds[0].get(), own) == 1) {
        continue;
      }
      if (own == name) value = *slot;
      ++slot;
    }
  }
  return is_cell ? Object::share(value)["cell_contents"] : Object::share(value);
}

const CallSite* known_call_site(std::uintptr_t instruction) {
  return slot_for(instruction);
}

CallSite* call_site_of(const Object& frame) {
  Object code(
      reinterpret_cast<PyObject*>(PyFrame_GetCode(reinterpret_cast<PyFrameObject*>(frame.get()))));
  const long offset = offset_in(frame);
  if (CallSite* const known = slot_for(address_of(code, offset))) return known;
  const std::optional<CallSite> site =
      site_count < kMostSites ? examine(frame, code, offset) : std::nullopt;
  if (!site) return nullptr;
  // Other threads may have run meanwhile.
  CallSite*& slot = slot_for(site->instruction);
  const bool is_new = slot == nullptr;
  if (is_new) slot = static_cast<CallSite*>(::malloc(sizeof *site));
  if (is_new && slot != nullptr) {
    *slot = *site;
    slot->code = code.release();
    ++site_count;
  }
  return slot;
}

}  // namespace unclone::runtimes
