// Ruby's Mersenne Twisters: the default one of each Ractor, and each Random object.
//
// The hook learns of one when Ruby draws a seed for it. Ruby keeps a generator's seed beside its
// state, so the agent can tell at each capture whether it still has the seed that was drawn. The
// hook also takes over the freeing of the generator, so that no registration outlives it.
#include <pthread.h>
#include <search.h>

#include <array>
#include <bit>
#include <cstdlib>

#include "hook.h"
#include "preload/draws.h"
#include "preload/module.h"
#include "preload/program.h"

// Null unless the program is, or is linked with, Ruby. It is 0 until Ruby has made the class.
// NOLINTNEXTLINE(*-non-const-global-variables, readability-identifier-naming)
extern "C" __attribute__((weak)) std::uintptr_t rb_cRandom;

namespace unclone::runtimes {
namespace ruby {
namespace {

using Value = std::uintptr_t;
using Seed = std::array<std::uint32_t, 4>;

/// rb_random_mt_t.
struct Twister {
  Value seed;
  std::array<std::uint32_t, 624> state;
  /// Null until it is seeded.
  std::uint32_t* next;
  int left;
};

/// rb_data_type_t.
struct DataType {
  const char* name;
  void (*mark)(void*);
  void (*free)(void*);
  std::size_t (*size)(const void*);
  std::array<void*, 2> others;
  const DataType* parent;
  void* methods;
  Value flags;
};

/// rb_ractor_local_storage_type, and the start of a key to such storage.
struct StorageType {
  void (*mark)(void*);
  void (*free)(void*);
};
struct Key {
  const StorageType* type;
};

struct Watched {
  Twister* twister;
  unclone_range* range;
  notes::Guard guard;
};

struct Api {
  Value (*current_method)();
  Value (*current_receiver)();
  Value (*intern)(const char*);
  Value (*is_kind_of)(Value object, Value kind);
  Twister* (*local_storage)(Key*);
  void (*free)(void*);
};

// NOLINTBEGIN(*-non-const-global-variables)
Api api{};
std::span<char> code;
Key** default_key = nullptr;
/// Which word of an object has its type.
std::size_t type_word = 0;
DataType watched_type{};
StorageType watched_storage{};
/// Ractors run at once.
pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
void* tree = nullptr;
// NOLINTEND(*-non-const-global-variables)

constexpr const char* kUnknown = "this version or build of Ruby is not recognised";

void lock() {
  ::pthread_mutex_lock(&mutex);
}

void unlock() {
  ::pthread_mutex_unlock(&mutex);
}

int compare(const void* left, const void* right) {
  const auto order =
      static_cast<const Watched*>(left)->twister <=> static_cast<const Watched*>(right)->twister;
  return static_cast<int>(order > 0) - static_cast<int>(order < 0);
}

Watched* find_watched(Twister* twister) {
  const Watched wanted{.twister = twister};
  auto* const* const found = static_cast<Watched**>(::tfind(&wanted, &tree, compare));
  return found ? *found : nullptr;
}

void free_twister(void* twister) {
  lock();
  if (Watched* const watched = find_watched(static_cast<Twister*>(twister))) {
    unclone_withdraw(watched->range);
    ::tdelete(watched, &tree, compare);
    ::free(watched);
  }
  unlock();
  api.free(twister);
}

/// The seed becomes a Bignum, whose second word is compared. Older versions mix the time into that
/// word, so the bits that the next seconds will change are left out.
notes::Guard guard_for(const Twister& twister, const Seed& seed) {
  constexpr std::uint32_t kSecondWord = 20;
  const auto now = static_cast<std::uint32_t>(ask_kernel(SYS_time, 0, 0, 0));
  const auto mask = static_cast<std::uint32_t>(~0ULL << std::bit_width(now ^ (now + 3)));
  return {.flag = reinterpret_cast<std::uintptr_t>(&twister.seed),
          .pointed_offset = kSecondWord,
          .mask = mask,
          .values = {seed[1] & mask, (seed[1] ^ now) & mask}};
}

void watch(Twister* twister, const Seed& seed) {
  lock();
  Watched* watched = find_watched(twister);
  if (watched == nullptr) {
    watched = static_cast<Watched*>(::calloc(1, sizeof(Watched)));
    if (watched != nullptr) watched->twister = twister;
    if (watched == nullptr || ::tsearch(watched, &tree, compare) == nullptr) {
      ::free(watched);
      unlock();
      return note_gap("a generator could not be registered");
    }
  }
  watched->guard = guard_for(*twister, seed);
  if (watched->range == nullptr)
    watched->range = register_guarded(&twister->state, sizeof twister->state, watched->guard);
  unlock();
}

/// Gives a Random object a type that differs from its own only in how it is freed.
Twister* adopt_object(Value object) {
  constexpr Value kTypeBits = 0x1f;
  constexpr Value kData = 0x0c;
  constexpr Value kEmbeddable = 2;
  constexpr std::size_t kDataWord = 4;
  auto* const words = reinterpret_cast<Value*>(object);  // NOLINT(*-int-to-ptr)
  if ((words[0] & kTypeBits) != kData) return nullptr;
  // NOLINTBEGIN(*-int-to-ptr)
  const auto* const type = reinterpret_cast<const DataType*>(words[type_word]);
  auto* const twister = reinterpret_cast<Twister*>(words[kDataWord]);
  // NOLINTEND(*-int-to-ptr)
  if (type == &watched_type) return twister;
  if (!lies_in(Module::segment_at(type), type) || words[type_word] % alignof(DataType) != 0 ||
      ::strcmp(type->name, "random/MT") != 0 || (type->flags & kEmbeddable) != 0 ||
      type->size(twister) != sizeof(Twister)) {
    return nullptr;
  }
  DataType derived = *type;
  derived.free = free_twister;
  derived.parent = type;
  watched_type = derived;
  words[type_word] = reinterpret_cast<Value>(&watched_type);
  return twister;
}

Twister* adopt_default(Key* key) {
  if (key->type != &watched_storage) {
    watched_storage = {key->type->mark, free_twister};
    key->type = &watched_storage;
  }
  return api.local_storage(key);
}

/// A generator that is watched for a seed which it does not get fails its guard, and so is left
/// alone.
/// False if the seed is for a generator of another kind, such as a gem's.
bool on_seed(const Seed& seed) {
  const Value method = api.current_method();
  if (method == api.intern("urandom")) return true;
  const bool is_being_made = method == api.intern("initialize");
  if (is_being_made && api.is_kind_of(api.current_receiver(), rb_cRandom) != 0) {
    Twister* const twister = adopt_object(api.current_receiver());
    // Ruby first seeds every new object, and then again: with the argument, or by a second draw.
    // It stores a seed after the state, so a guard on the first would hold while 7 is being set.
    if (twister != nullptr && twister->next != nullptr) watch(twister, seed);
    return twister != nullptr;
  }
  Twister* const twister = adopt_default(*default_key);
  if (twister != nullptr && (twister->next == nullptr || method == api.intern("srand"))) {
    watch(twister, seed);
    return true;
  }
  return !is_being_made;
}

template <class Function>
bool look_up(Function*& function, const char* name) {
  function = in_program<Function>(name);
  return function != nullptr;
}

bool recognise() {
  const auto* const version = in_program<const int>("ruby_api_version");
  const auto* const reset = in_program<const char>("rb_reset_random_seed");
  if (!version || !reset) return false;
  const int release = (version[0] * 10) + version[1];
  if (release < 30 || (release > 34 && release != 40)) return false;
  type_word = release < 40 ? 2 : 3;
  // It starts by passing the key to rb_ractor_local_storage_ptr: mov key(%rip), %rdi
  default_key = reinterpret_cast<Key**>(variable_in({reset, 32}, "\x48\x8b\x3d"));
  if (!lies_in(Module::segment_at(&rb_cRandom), static_cast<void*>(default_key)) ||
      !look_up(api.current_method, "rb_frame_this_func") ||
      !look_up(api.current_receiver, "rb_current_receiver") || !look_up(api.intern, "rb_intern") ||
      !look_up(api.is_kind_of, "rb_obj_is_kind_of") ||
      !look_up(api.local_storage, "rb_ractor_local_storage_ptr") ||
      !look_up(api.free, "ruby_xfree")) {
    return false;
  }
  code = Module::segment_at(reset);
  around_forks(lock, unlock, unlock);
  return true;
}

__attribute__((constructor)) void start() {
  if (&rb_cRandom == nullptr) return;
  const int error = errno;
  if (recognise()) {
    note_covered("ruby");
  } else {
    note_gap(kUnknown);
  }
  errno = error;
}

}  // namespace
}  // namespace ruby

/// Seeds, the salt of the hash tables and SecureRandom all come through one function.
void on_ruby_draw(const Draw& draw) {
  if (!lies_in(ruby::code, draw.caller)) return;
  if (draw.size == sizeof(ruby::Seed) && *ruby::default_key != nullptr) {
    ruby::Seed seed{};
    ::memcpy(seed.data(), draw.bytes, sizeof seed);
    if (!ruby::on_seed(seed)) return note_gap("it has a kind of Random that is not renewed");
  }
  if (draw.size < kSmallestPool) account_for(draw);
}

}  // namespace unclone::runtimes
