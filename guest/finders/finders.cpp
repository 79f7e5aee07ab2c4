#include "finders/finders.h"

#include <initializer_list>

namespace unclone::finders {

using Finder = void(const FrozenProcess&, Generators&);

// Each has a file of its name.
Finder find_go;
Finder find_openssl_fips;
Finder find_rust;
Finder find_sqlite;

void find_generators(const FrozenProcess& process, Generators& generators) {
  for (Finder* const find :
       std::initializer_list<Finder*>{find_go, find_openssl_fips, find_rust, find_sqlite}) {
    find(process, generators);
  }
}

}  // namespace unclone::finders
