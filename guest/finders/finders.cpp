#include "finders/finders.h"

#include <initializer_list>

namespace unclone::finders {

using Finder = void(const FrozenProcess&, Generators&);

// Each has a file of its name.
Finder find_go;
Finder find_rust;

void find_generators(const FrozenProcess& process, Generators& generators) {
  for (Finder* const find : std::initializer_list<Finder*>{find_go, find_rust}) {
    find(process, generators);
  }
}

}  // namespace unclone::finders
