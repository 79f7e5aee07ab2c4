// Room for the first few registrations of this library.
#include "hook.h"

namespace unclone::runtimes {
namespace {

constinit notes::FirstTable first_table;  // NOLINT(*-non-const-global-variables)

/// Before the other constructors. A library that drew still earlier has had a table made.
__attribute__((constructor(101))) void link_first_table() {
  first_table.table.next = unclone_tables;
  unclone_tables = &first_table.table;
}

}  // namespace
}  // namespace unclone::runtimes
