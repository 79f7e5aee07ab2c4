#include "finders/finders.h"

#include <initializer_list>

namespace unclone::finders {

void find_generators(const FrozenProcess& process, Generators& generators) {
  for (Finder* const find :
       std::initializer_list<Finder*>{find_go, find_nss_tickets, find_openssl_fips,
                                      find_openssl_inside, find_rust, find_sqlite}) {
    find(process, generators);
  }
}

}  // namespace unclone::finders
