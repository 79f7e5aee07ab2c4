// NSS. Its one generator is a static variable of freebl's, which reseeds itself from the kernel
// when a counter has reached its limit. A restore sets the counter's highest byte.
#include <array>
#include <cstddef>

#include "hook.h"
#include "preload/draws.h"
#include "preload/module.h"

namespace unclone::runtimes {
namespace nss {
namespace {

/// The Hash_DRBG of NIST SP 800-90A, as freebl keeps it.
struct Generator {
  void* lock;
  /// The byte that was last hashed together with V.
  std::uint8_t purpose;
  std::array<std::uint8_t, 55> v;
  std::array<std::uint8_t, 55> c;
  /// Big-endian.
  std::array<std::uint8_t, 7> draws;
  /// What the last small draw left of its block.
  std::array<std::uint8_t, 32> spare;
  std::uint8_t spare_size;
  /// What waits to be mixed in.
  std::array<char, 8192> input;
  std::uint32_t input_size;
};

/// freebl exports only this table, which grows at its end.
struct Functions {
  std::uint16_t size;
  std::uint16_t version;
  std::array<void*, 65> before;
  int (*add_input)(const void*, std::size_t);
};

Generator* generator = nullptr;  // NOLINT(*-non-const-global-variables)

/// Whether it has just been seeded, has handed out nothing, and has that much input waiting.
bool is_new(const Generator& found, std::size_t input_size) {
  constexpr std::uint8_t kSeeding = 0;
  constexpr std::uint8_t kGenerating = 3;
  using Count = decltype(found.draws);
  // It draws one block for itself, and much input makes it reseed.
  return found.input_size == input_size && found.lock != nullptr && found.spare_size == 0 &&
         ((found.purpose == kGenerating && found.draws == Count{0, 0, 0, 0, 0, 0, 2}) ||
          (found.purpose == kSeeding && found.draws == Count{0, 0, 0, 0, 0, 0, 1}));
}

/// Gives the new generator some input, and sees where that goes.
Generator* find_generator(const Module& freebl) {
  auto* const get_functions = freebl.exported<const Functions*()>("FREEBL_GetVector");
  const Functions* const functions = get_functions ? get_functions() : nullptr;
  if (functions == nullptr || functions->version >> 8 != 3 || functions->size < sizeof *functions)
    return nullptr;
  std::array<char, 32> mark{};
  char* place = nullptr;
  // The end of the room for input may cut the first mark in two.
  for (int tries = 0; tries < 2 && place == nullptr; ++tries) {
    if (draw_from_kernel(&mark, sizeof mark) && functions->add_input(&mark, sizeof mark) == 0)
      place = freebl.find_variable(&mark, sizeof mark);
  }
  const std::span variables = Module::segment_at(place);
  for (std::size_t before = 0; place && before < sizeof Generator::input; ++before) {
    const std::size_t at = place - variables.data() - before - offsetof(Generator, input);
    if (at > variables.size() || at + sizeof(Generator) > variables.size() ||
        reinterpret_cast<std::uintptr_t>(&variables[at]) % alignof(Generator) != 0) {
      continue;
    }
    auto* const found = reinterpret_cast<Generator*>(&variables[at]);
    if (is_new(*found, before + sizeof mark)) return found;
  }
  return nullptr;
}

}  // namespace
}  // namespace nss

/// It draws its seeds in blocks of 32 bytes, under its lock. After each seed it draws further
/// input, in larger blocks and without the lock.
void on_nss_draw(const Draw& draw) {
  using nss::generator;
  constexpr std::size_t kSeedBlock = 32;
  constexpr std::size_t kInputBlock = 256;
  if (generator != nullptr) {
    if (draw.size != kSeedBlock || generator->draws[0] == 0 ||
        Module::at(draw.caller).base() != Module::at(generator).base()) {
      return;
    }
    // A reseed alone would leave the spare bytes to be handed out in every clone.
    generator->spare_size = 0;
    // Code that has often read /dev/urandom would be heard of no more.
    return account_for(draw);
  }
  if (!draw.is_first || draw.size < kInputBlock) return;
  const Module module = Module::at(draw.caller);
  nss::Generator* const found =
      module.has_name("libfreebl") ? nss::find_generator(module) : nullptr;
  if (found == nullptr || !register_range(found->draws.data(), 1, notes::kRaise)) return;
  module.keep_loaded();
  generator = found;
  // These bytes may be from before a restore that found nothing registered.
  draw_from_kernel(const_cast<void*>(draw.bytes), draw.size);  // NOLINT(*-const-cast)
  account_for(draw.caller);
}

}  // namespace unclone::runtimes
