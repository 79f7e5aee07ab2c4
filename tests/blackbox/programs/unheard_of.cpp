// A library of IDs that Unclone knows nothing of, in each way that one can be written.
#include <fcntl.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <random>

namespace {

using Pool = std::array<std::uint64_t, 64>;

template <class Fill>
std::uint64_t from_pool(Fill fill) {
  static Pool pool;
  static std::size_t next = 0;
  if (next % pool.size() == 0 && !fill(pool)) std::abort();
  return pool.at(next++ % pool.size());
}

}  // namespace

extern "C" std::uint64_t by_getrandom() {
  return from_pool([](Pool& pool) { return ::getrandom(&pool, sizeof pool, 0) > 0; });
}

extern "C" std::uint64_t by_syscall() {
  return from_pool([](Pool& pool) { return ::syscall(SYS_getrandom, &pool, sizeof pool, 0) > 0; });
}

extern "C" std::uint64_t by_arc4random() {
  return from_pool([](Pool& pool) {
    ::arc4random_buf(&pool, sizeof pool);
    return true;
  });
}

extern "C" std::uint64_t by_read() {
  return from_pool([](Pool& pool) {
    const int device = ::open("/dev/urandom", O_RDONLY | O_CLOEXEC);
    return ::read(device, &pool, sizeof pool) > 0 && ::close(device) == 0;
  });
}

extern "C" std::uint64_t by_fread() {
  return from_pool([](Pool& pool) {
    std::FILE* const device = std::fopen("/dev/urandom", "re");
    if (device == nullptr) return false;
    const bool filled = std::fread(&pool, sizeof pool, 1, device) == 1;
    return std::fclose(device) == 0 && filled;
  });
}

extern "C" std::uint64_t by_random_device() {
  static std::mt19937_64 generator(std::random_device{}());
  return generator();
}

extern "C" std::uint64_t keeping_nothing() {
  std::uint64_t id = 0;
  if (::getrandom(&id, sizeof id, 0) <= 0) std::abort();
  return id;
}
