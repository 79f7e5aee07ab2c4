#include "python/torch.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <span>

#include "hook.h"
#include "python/epoch.h"

namespace unclone::runtimes {
namespace torch {
namespace {

/// An at::CPUGeneratorImpl.
using Generator = char;

constexpr std::size_t kStateSize = 624 * sizeof(std::uint32_t);
/// Room for a generator.
struct alignas(16) Scratch {
  std::array<char, 4096> bytes{};
};

struct Layout {
  std::size_t seed = 0;
  std::size_t state = 0;
  /// The flags that say that the second of a Gaussian pair is kept, as a float or a double.
  std::array<std::size_t, 2> has_gaussian{};
};

/// The class's own functions. A tensor is returned through a hidden first argument.
struct Functions {
  void (*destroy)(Generator*) = nullptr;
  void (*set_current_seed)(Generator*, std::uint64_t) = nullptr;
  std::uint64_t (*seed)(Generator*) = nullptr;
  void (*set_state)(Generator*, const void* tensor) = nullptr;
  void* (*get_state)(void* tensor, const Generator*) = nullptr;
  Generator* (*clone)(const Generator*) = nullptr;
};

/// These functions run without the GIL, but never two at once for one generator.
struct Unseeded {
  const Generator* generator = nullptr;
  std::array<unclone_range*, 4> ranges{};
};

// NOLINTBEGIN(*-non-const-global-variables)
Layout layout;
Functions own;
std::array<Unseeded, 1024> unseeded;
/// To save a state and put it back, as fork_rng does, is no choice of a seed. A state has its seed
/// in it, so the seeds of the latest states that unseeded generators gave out are remembered.
std::array<std::uint64_t, 256> seeds_given_out{};
std::size_t seeds_given_out_count = 0;
// NOLINTEND(*-non-const-global-variables)

std::uint64_t seed_of(const Generator* generator) {
  std::uint64_t seed = 0;
  ::memcpy(&seed, generator + layout.seed, sizeof seed);
  return seed;
}

bool is_unseeded(const Generator* generator) {
  return std::ranges::find(unseeded, generator, &Unseeded::generator) != unseeded.end();
}

void attach(Generator* generator, Epoch seeded) {
  for (Unseeded& entry : unseeded) {
    if (!__sync_bool_compare_and_swap(&entry.generator, nullptr, generator)) continue;
    // initial_seed() changes too, as programs seed other generators with it.
    entry.ranges = {
        register_state(generator + layout.seed, sizeof(std::uint64_t), UNCLONE_REFILL, seeded),
        register_state(generator + layout.state, kStateSize, UNCLONE_REFILL, seeded),
        register_state(generator + layout.has_gaussian[0], 1, UNCLONE_WIPE, seeded),
        register_state(generator + layout.has_gaussian[1], 1, UNCLONE_WIPE, seeded)};
    return;
  }
  note_gap("it has more of PyTorch's generators than can be renewed");
}

/// Whether it was attached.
bool detach(const Generator* generator) {
  auto* const entry = std::ranges::find(unseeded, generator, &Unseeded::generator);
  if (entry == unseeded.end()) return false;
  for (unclone_range* const range : entry->ranges) unclone_withdraw(range);
  __atomic_store_n(&entry->generator, nullptr, __ATOMIC_SEQ_CST);
  return true;
}

bool was_given_out(std::uint64_t seed) {
  return seed != 0 && std::ranges::find(seeds_given_out, seed) != seeds_given_out.end();
}

void destroy(Generator* self) {
  detach(self);
  own.destroy(self);
}

void set_current_seed(Generator* self, std::uint64_t seed) {
  detach(self);
  own.set_current_seed(self, seed);
}

std::uint64_t seed_from_system(Generator* self) {
  const Epoch before = current_epoch();
  const std::uint64_t seed = own.seed(self);
  detach(self);
  attach(self, before);
  return seed;
}

void* get_state(void* tensor, const Generator* self) {
  if (const std::uint64_t seed = seed_of(self); !is_unseeded(self)) {
    // The program may have made a seed of the system's its own, as by manual_seed(initial_seed()).
    std::ranges::replace(seeds_given_out, seed, 0);
  } else if (!was_given_out(seed)) {
    const std::size_t turn = __atomic_fetch_add(&seeds_given_out_count, 1, __ATOMIC_RELAXED);
    seeds_given_out[turn % seeds_given_out.size()] = seed;
  }
  return own.get_state(tensor, self);
}

void set_state(Generator* self, const void* tensor) {
  // A wrong state throws, and must do so while nothing has changed.
  Scratch trial;
  ::memcpy(trial.bytes.data(), self, layout.seed);
  own.set_state(trial.bytes.data(), tensor);

  const Epoch before = current_epoch();
  detach(self);
  own.set_state(self, tensor);
  if (was_given_out(seed_of(self))) attach(self, before);
}

Generator* clone(const Generator* self) {
  const Epoch before = current_epoch();
  Generator* const copy = own.clone(self);
  if (is_unseeded(self)) attach(copy, before);
  return copy;
}

/// The generator behind a torch.Generator, if it is of the class with this table.
Generator* generator_in(const Object& object, void** table) {
  if (!object || std::cmp_less(object.get()->ob_type->tp_basicsize, sizeof(PyObject) + 8)) {
    return nullptr;
  }
  Generator* const generator = *reinterpret_cast<Generator**>(object.get() + 1);
  return generator && *reinterpret_cast<void***>(generator) == table ? generator : nullptr;
}

/// Seeds `sample`, and looks for what that must have written.
bool learn_layout(Generator* sample) {
  constexpr std::uint64_t kSeed = 0x5EED'C10E'7015'7E25;
  constexpr std::size_t kLargestHead = 256;
  constexpr std::size_t kTail = 64;
  std::array<std::uint32_t, 624> state{static_cast<std::uint32_t>(kSeed)};
  for (std::uint32_t at = 1; at < state.size(); ++at) {
    state[at] = (1'812'433'253 * (state[at - 1] ^ (state[at - 1] >> 30))) + at;
  }
  own.set_current_seed(sample, kSeed);
  const auto* const seed = static_cast<char*>(::memmem(sample, kLargestHead, &kSeed, 8));
  const auto* const words = static_cast<char*>(::memmem(sample, kLargestHead, state.data(), 8));
  if (!seed || !words || words < seed || ::memcmp(words, state.data(), kStateSize) != 0)
    return false;
  layout.seed = seed - sample;
  layout.state = words - sample;

  // Of what follows the state, seeding clears only the two flags.
  Scratch copy;
  const std::size_t end = layout.state + kStateSize;
  ::memcpy(copy.bytes.data(), sample, end);
  const std::span tail = std::span(copy.bytes).subspan(end, kTail);
  std::ranges::fill(tail, 1);
  own.set_current_seed(copy.bytes.data(), kSeed);
  std::size_t found = 0;
  for (std::size_t at = 0; at < kTail; ++at) {
    // A compiler may also write the padding of the engine, which ends at a multiple of 8.
    if (tail[at] == 1 || end + at < (end + 7) / 8 * 8) continue;
    if (tail[at] != 0 || found == layout.has_gaussian.size()) return false;
    layout.has_gaussian[found++] = end + at;
  }
  return found == layout.has_gaussian.size();
}

/// Whether the loader has made the page at `address` read-only after relocating it.
bool is_sealed(void* page) {
  const auto has_page = [](dl_phdr_info* module, std::size_t /*size*/, void* wanted) -> int {
    const auto address = reinterpret_cast<std::uintptr_t>(wanted) - module->dlpi_addr;
    return std::ranges::any_of(
        std::span(module->dlpi_phdr, module->dlpi_phnum), [&](const Elf64_Phdr& segment) {
          return segment.p_type == PT_GNU_RELRO && address >= segment.p_vaddr / 4096 * 4096 &&
                 address + 4096 <= segment.p_vaddr + segment.p_memsz;
        });
  };
  return ::dl_iterate_phdr(has_page, page) != 0;
}

bool overwrite(void** slot, void* function) {
  void* const page =
      reinterpret_cast<char*>(slot) - (reinterpret_cast<std::uintptr_t>(slot) % 4096);
  const bool was_sealed = is_sealed(page);
  if (was_sealed && ::mprotect(page, 4096, PROT_READ | PROT_WRITE) != 0) return false;
  *slot = function;
  return !was_sealed || ::mprotect(page, 4096, PROT_READ) == 0;
}

/// The changes to a table of virtual functions, none of which is made until all are known.
class Replacements {
 public:
  Replacements(void* library, void** table) : library_(library), table_(table, kMostFunctions) {}

  template <class Function>
  bool add(void* known, Function*& kept, Function* ours) {
    const auto slot = std::ranges::find(table_, known);
    if (known == nullptr || slot == table_.end()) return false;
    kept = reinterpret_cast<Function*>(known);
    changes_[count_++] = {&*slot, reinterpret_cast<void*>(ours)};
    return true;
  }

  template <class Function>
  bool add(const char* symbol, Function*& kept, Function* ours) {
    return add(::dlsym(library_, symbol), kept, ours);
  }

  bool make() const {
    return std::ranges::all_of(std::span(changes_).first(count_), [](const auto& change) {
      return overwrite(change.first, change.second);
    });
  }

 private:
  static constexpr std::size_t kMostFunctions = 24;

  void* library_;
  std::span<void*> table_;
  std::array<std::pair<void**, void*>, 6> changes_{};
  std::size_t count_ = 0;
};

/// A compiler may have gone past the table, so the process is covered only if this sees it work.
bool do_replacements_work(const Object& module, void** table) {
  Object sample = module["Generator"]();
  const Generator* const generator = generator_in(sample, table);
  if (generator == nullptr || !sample["seed"]() || !is_unseeded(generator)) return false;
  const bool can_seed = sample["manual_seed"](Object(PyLong_FromLong(1)).get()) &&
                        !is_unseeded(generator) && sample["seed"]();
  sample = Object();
  return !detach(generator) && can_seed;
}

bool hook_library(const Object& module, void* library) {
  // The functions follow the offset and the type. The second destroys and frees.
  auto** table = static_cast<void**>(::dlsym(library, "_ZTVN2at16CPUGeneratorImplE"));
  if (table == nullptr) return false;
  table += 2;
  const Object sample = module["Generator"]();
  Generator* const other = generator_in(sample, table);
  Generator* const standard = generator_in(module["default_generator"], table);
  Replacements all(library, table);
  if (!other || !standard || !all.add(table[1], own.destroy, destroy) ||
      !all.add("_ZN2at16CPUGeneratorImpl16set_current_seedEm", own.set_current_seed,
               set_current_seed) ||
      !all.add("_ZN2at16CPUGeneratorImpl4seedEv", own.seed, seed_from_system) ||
      !all.add("_ZN2at16CPUGeneratorImpl9set_stateERKN3c1010TensorImplE", own.set_state,
               set_state) ||
      !all.add("_ZNK2at16CPUGeneratorImpl9get_stateEv", own.get_state, get_state) ||
      !all.add("_ZNK2at16CPUGeneratorImpl10clone_implEv", own.clone, clone) ||
      !learn_layout(other) || !all.make() || !do_replacements_work(module, table)) {
    return false;
  }
  // A program that embeds Python may have chosen a seed already. The system's has 64 bits. It is
  // drawn again, in case there has been a capture since.
  if (seed_of(standard) > UINT32_MAX) seed_from_system(standard);
  account_for(::dlsym(library, "_ZN3c106detail25getNonDeterministicRandomEb"));
  return true;
}

}  // namespace
}  // namespace torch

bool hook_torch(const Object& module) {
  static bool is_hooked = false;
  if (torch::own.destroy != nullptr) return is_hooked;
  const Object file = module["_C"]["__file__"];
  const Object path(file ? PyUnicode_EncodeFSDefault(file.get()) : nullptr);
  // A search from here goes through the libraries that it needs.
  void* const library =
      path ? ::dlopen(PyBytes_AsString(path.get()), RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  is_hooked = library != nullptr && torch::hook_library(module, library);
  ::dlerror();  // NOLINT(concurrency-mt-unsafe): our failures are not the program's
  return is_hooked;
}

}  // namespace unclone::runtimes
