// node.so: lets node.js register memory outside V8's heap, which a restore can reach because it
// never moves.
#include <sys/stat.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>

#include "file_text.h"
#include "hook.h"

// The few functions of Node-API that this needs, whose ABI is the same in every version of Node.
// Each returns 0 for success.
extern "C" {
struct Environment;
struct Value;
struct CallInfo;
struct Reference;
int napi_create_external(Environment*, void* data, void (*finalize)(Environment*, void*, void*),
                         void* hint, Value** result);
int napi_create_external_arraybuffer(Environment*, void* data, size_t size,
                                     void (*finalize)(Environment*, void*, void*), void* hint,
                                     Value** result);
int napi_create_function(Environment*, const char* name, size_t length,
                         Value* (*body)(Environment*, CallInfo*), void* data, Value** result);
int napi_create_reference(Environment*, Value*, uint32_t count, Reference** result);
int napi_create_string_utf8(Environment*, const char* text, size_t length, Value** result);
int napi_delete_reference(Environment*, Reference*);
int napi_get_cb_info(Environment*, CallInfo*, size_t* count, Value** arguments, Value** self,
                     void** data);
int napi_get_typedarray_info(Environment*, Value*, int* type, size_t* length, void** data,
                             Value** buffer, size_t* offset);
int napi_get_value_external(Environment*, Value*, void** result);
int napi_get_value_string_utf8(Environment*, Value*, char* buffer, size_t size, size_t* length);
int napi_get_value_uint32(Environment*, Value*, uint32_t* result);
int napi_run_script(Environment*, Value* source, Value** result);
int napi_set_named_property(Environment*, Value* object, const char* name, Value* value);

__attribute__((weak)) int ares_library_init(int flags);
}

namespace unclone::runtimes {
namespace {

/// One for each thread of Node. node.js knows the words by their places.
struct Words {
  /// Wiped by every restore.
  uint32_t not_restored;
  /// Wiped in a fresh clone, where `seed` is refilled too.
  uint32_t seed_is_taken;
  std::array<uint32_t, 4> seed;
};

struct Block {
  Words words;
  std::array<unclone_range*, 3> ranges;
};

void free_block(Environment* /*environment*/, void* words, void* /*hint*/) {
  for (unclone_range* const range : static_cast<Block*>(words)->ranges) unclone_withdraw(range);
  ::free(words);
}

Value* make_words(Environment* environment) {
  auto* const block = static_cast<Block*>(::calloc(1, sizeof(Block)));
  if (block == nullptr) return nullptr;
  auto& [not_restored, seed_is_taken, seed] = block->words;
  not_restored = 1;
  block->ranges = {register_range(&not_restored, 4, UNCLONE_WIPE),
                   register_range(&seed_is_taken, 4, UNCLONE_WIPE | UNCLONE_FRESH_ONLY),
                   register_range(&seed, sizeof seed, UNCLONE_REFILL | UNCLONE_FRESH_ONLY)};
  Value* buffer = nullptr;
  if (draw_from_kernel(&seed, sizeof seed)) {
    napi_create_external_arraybuffer(environment, block, sizeof(Words), free_block, nullptr,
                                     &buffer);
  }
  return buffer;
}

template <size_t kCount>
std::array<Value*, kCount> arguments_of(Environment* environment, CallInfo* call) {
  std::array<Value*, kCount> arguments{};
  size_t count = kCount;
  napi_get_cb_info(environment, call, &count, arguments.data(), nullptr, nullptr);
  return arguments;
}

struct Registration {
  unclone_range* range;
  /// Keeps the memory from being freed.
  Reference* buffer;
};

void end_registration(Environment* environment, void* data, void* /*hint*/) {
  auto* const registration = static_cast<Registration*>(data);
  unclone_withdraw(registration->range);
  napi_delete_reference(environment, registration->buffer);
  ::free(registration);
}

/// register(bytes, action) makes an entry of unclone.h for a Uint8Array, whose buffer must never be
/// detached. The entry lasts until the result is withdrawn or collected, or its thread ends.
Value* register_bytes(Environment* environment, CallInfo* call) {
  const auto [bytes, number] = arguments_of<2>(environment, call);
  size_t size = 0;
  void* address = nullptr;
  Value* buffer = nullptr;
  uint32_t action = 0;
  Value* handle = nullptr;
  auto* const registration = static_cast<Registration*>(::calloc(1, sizeof(Registration)));
  // Asking for its address moves a small array out of V8's heap.
  if (registration == nullptr ||
      napi_get_typedarray_info(environment, bytes, nullptr, &size, &address, &buffer, nullptr) !=
          0 ||
      napi_get_value_uint32(environment, number, &action) != 0 ||
      napi_create_reference(environment, buffer, 1, &registration->buffer) != 0 ||
      napi_create_external(environment, registration, end_registration, nullptr, &handle) != 0) {
    ::free(registration);
    note_cryptographic_gap("a generator could not be registered");
    return nullptr;
  }
  registration->range = register_range(address, size, action);
  // A restore may have come since the bytes were drawn.
  if (action == UNCLONE_REFILL) draw_from_kernel(address, size);
  return handle;
}

Value* withdraw(Environment* environment, CallInfo* call) {
  void* data = nullptr;
  if (napi_get_value_external(environment, arguments_of<1>(environment, call)[0], &data) == 0) {
    auto* const registration = static_cast<Registration*>(data);
    unclone_withdraw(registration->range);
    registration->range = nullptr;
  }
  return nullptr;
}

void add_function(Environment* environment, Value* exports, const char* name,
                  Value* (*body)(Environment*, CallInfo*)) {
  Value* function = nullptr;
  if (napi_create_function(environment, name, ::strlen(name), body, nullptr, &function) == 0) {
    napi_set_named_property(environment, exports, name, function);
  }
}

/// A script's text as a function of `exports`, `require` and `hook`. Asking Node for `fs` and `vm`
/// to do this would add a sixth to its start-up.
Value* compile(Environment* environment, CallInfo* call) {
  std::array<char, 256> path{};
  const auto [name] = arguments_of<1>(environment, call);
  napi_get_value_string_utf8(environment, name, path.data(), path.size(), nullptr);
  const FileText body(path.data());
  char* text = nullptr;
  if (!body || ::asprintf(&text, "(function (exports, require, hook) {%s\n})\n//# sourceURL=%s",
                          body.get(), path.data()) < 0) {
    return nullptr;
  }
  Value* source = nullptr;
  Value* function = nullptr;
  napi_create_string_utf8(environment, text, ::strlen(text), &source);
  ::free(text);
  napi_run_script(environment, source, &function);
  return function;
}

/// read(path) gives a regular file's text, or an empty one.
Value* read_source(Environment* environment, CallInfo* call) {
  std::array<char, PATH_MAX> path{};
  const auto [name] = arguments_of<1>(environment, call);
  napi_get_value_string_utf8(environment, name, path.data(), path.size(), nullptr);
  struct stat status{};
  const bool is_regular = ::stat(path.data(), &status) == 0 && S_ISREG(status.st_mode);
  const int file = is_regular ? ::open(path.data(), O_RDONLY | O_CLOEXEC) : -1;
  const auto room = static_cast<size_t>(status.st_size);
  auto* const text = file < 0 ? nullptr : static_cast<char*>(::malloc(room + 1));
  const long size = text == nullptr ? 0 : ::pread(file, text, room, 0);
  Value* result = nullptr;
  if (size > 0) {
    napi_create_string_utf8(environment, text, static_cast<size_t>(size), &result);
  } else {
    napi_create_string_utf8(environment, "", 0, &result);
  }
  ::free(text);
  if (file >= 0) ::close(file);
  return result;
}

Value* report_gap(Environment* /*environment*/, CallInfo* /*call*/) {
  note_gap("a part of this version of Node is not recognised");
  return nullptr;
}

Value* report_key_gap(Environment* /*environment*/, CallInfo* /*call*/) {
  note_cryptographic_gap("a part of Node that makes keys or UUIDs is not recognised");
  return nullptr;
}

}  // namespace
}  // namespace unclone::runtimes

UNCLONE_EXPORT Value* napi_register_module_v1(Environment* environment, Value* exports) {
  using namespace unclone::runtimes;  // NOLINT(*-using-namespace)
  static bool noted = false;
  Value* const words = make_words(environment);
  if (words == nullptr) return report_key_gap(environment, nullptr);
  napi_set_named_property(environment, exports, "words", words);
  add_function(environment, exports, "compile", compile);
  add_function(environment, exports, "read", read_source);
  add_function(environment, exports, "reportGap", report_gap);
  add_function(environment, exports, "reportKeyGap", report_key_gap);
  add_function(environment, exports, "register", register_bytes);
  add_function(environment, exports, "withdraw", withdraw);
  if (!__atomic_exchange_n(&noted, true, __ATOMIC_RELAXED)) note_covered("node");
  account_for(reinterpret_cast<const void*>(napi_run_script));
  // It may be a library of its own. See node-dns.js.
  if (ares_library_init != nullptr) account_for(reinterpret_cast<const void*>(ares_library_init));
  return exports;
}
