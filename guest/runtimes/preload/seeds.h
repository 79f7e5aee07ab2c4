// Tells a seed that a program took from the clock, its PID or the kernel from a value of its own.
//
// The C library gets only a number. So the hooks remember what each thread last learnt from those
// sources, and see whether the number is one of the usual mixtures of that.
#pragma once

#include <cstdint>

namespace unclone::runtimes {

/// `seed` is the low half of what the code at `caller` has just passed to a generator. The caller
/// of this must renew that generator: if the seed was drawn, its draw leaves the record.
bool is_systems_seed(std::uint32_t seed, const void* caller);

/// For a program that lets no user seed the C library, whatever it makes its seeds of.
void take_all_seeds_for_the_systems();

}  // namespace unclone::runtimes
