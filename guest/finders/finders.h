// Finds generators from outside their process, in runtimes that no hook can reach.
//
// A finder runs at each capture, for every process, so it must first make sure cheaply that the
// process is of its kind. It adds a range only for memory that it has proven to be a generator's,
// and notes a gap for a generator that it sees but cannot prove.
//
// It also runs once before the freeze for each new program, with `still_runs` set. That is when it
// should learn, and have `remembered`, whatever is slow to find out.
#pragma once

#include "inspect/frozen_process.h"
#include "inspect/generators.h"

namespace unclone::finders {

using inspect::FrozenProcess;
using inspect::Generators;

using Finder = void(const FrozenProcess&, Generators&);

// Each has a file of its name.
Finder find_go;
Finder find_nss_tickets;
Finder find_openssl_fips;
Finder find_openssl_inside;
Finder find_rust;
Finder find_sqlite;

/// Runs every finder. `generators` has what the process has registered itself.
void find_generators(const FrozenProcess& process, Generators& generators);

}  // namespace unclone::finders
