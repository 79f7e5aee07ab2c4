// What is changed in the JDK's generators.
//
// The Java heap moves, so no generator's state can be registered. Instead, draws read two words
// outside the heap, and never write them: a thread frozen in the middle of a draw undoes nothing.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "class_editor.h"

namespace unclone::runtimes::jvm {

/// Both are 0 until they are first refilled.
struct Words {
  /// Refilled in a `fresh` clone.
  uint64_t salt;
  /// Refilled at every restore.
  uint64_t epoch;
};

/// Set on a SHA1PRNG that has chosen its own seed.
constexpr Signature kSelfSeeded{"unclone$selfSeeded", "Z"};

void patch_random(ClassEditor& editor, const Words& words);
void patch_thread_local_random(ClassEditor& editor, const Words& words);
void patch_splittable_random(ClassEditor& editor, const Words& words);

void patch_native_prng(ClassEditor& editor, const Words& words);
void patch_drbg(ClassEditor& editor, const Words& words);
void patch_sha1_prng(ClassEditor& editor, const Words& words);

struct Patch {
  std::string_view class_name;
  void (*apply)(ClassEditor&, const Words&);
  /// What is noted if the class stays as it is.
  const char* gap;
  bool is_cryptographic = false;
};

inline constexpr std::array kPatches{
    Patch{"java/util/Random", patch_random, "Java's Random could not be patched"},
    Patch{"java/util/concurrent/ThreadLocalRandom", patch_thread_local_random,
          "Java's ThreadLocalRandom could not be patched"},
    Patch{"java/util/SplittableRandom", patch_splittable_random,
          "Java's SplittableRandom could not be patched"},
    Patch{"sun/security/provider/NativePRNG$RandomIO", patch_native_prng,
          "Java's NativePRNG could not be patched", true},
    Patch{"sun/security/provider/AbstractDrbg", patch_drbg, "Java's DRBG could not be patched",
          true},
    Patch{"sun/security/provider/SecureRandom", patch_sha1_prng,
          "Java's SHA1PRNG could not be patched", true},
};

}  // namespace unclone::runtimes::jvm
