#include "finders/finders.h"

#include <initializer_list>

namespace unclone::finders {

using Finder = void(const FrozenProcess&, Generators&);

// Each has a file of its name.
Finder find_go;
Finder find_nss_tickets;
Finder find_openssl_fips;
Finder find_openssl_inside;
Finder find_rust;
Finder find_sqlite;

void find_generators(const FrozenProcess& process, Generators& generators) {
  for (Finder* const find :
       std::initializer_list<Finder*>{find_go, find_nss_tickets, find_openssl_fips,
                                      find_openssl_inside, find_rust, find_sqlite}) {
    find(process, generators);
  }
}

}  // namespace unclone::finders
