// The record of who draws randomness from the system. A capture names each program or library in
// it that no hook or finder accounts for.
#pragma once

#include <cstddef>
#include <cstdint>

namespace unclone::runtimes {

struct Draw {
  /// An address in the code that asked.
  const void* caller;
  /// What it got. Empty if it has only opened /dev/urandom.
  const void* bytes;
  std::size_t size;
  /// Those of getrandom.
  unsigned flags = 0;
  bool is_from_getentropy = false;
  /// Set by `record`: this code has not drawn this size before. Only then may a listener be slow.
  bool is_first = false;
};

/// A hook that learns of its library by that library's draws. It runs before the library sees the
/// bytes.
using Listener = void(const Draw&);
Listener on_openssl_draw;
Listener on_gcrypt_draw;
Listener on_gnutls_draw;
Listener on_nss_draw;
Listener on_seed_draw;
Listener on_sqlite_draw;
Listener on_perl_draw;
Listener on_php_draw;
Listener on_redis_draw;
Listener on_ruby_draw;

/// Also tells the listeners. It keeps errno.
void record(Draw draw);

/// Takes one draw out of the record, as what it has seeded is renewed. The module's others stay.
void account_for(const Draw& draw);

/// How often this code has drawn this size.
std::uint32_t times_drawn(const void* caller, std::size_t size);

}  // namespace unclone::runtimes
