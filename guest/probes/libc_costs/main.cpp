// A worker of hook_costs.py: it answers a figure's name with the nanoseconds of one call.
//
// It is linked dynamically, so that it gets the hooks, and uses only old functions of glibc.
#include <fcntl.h>
#include <sys/random.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <string_view>

namespace {

double nanoseconds() {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC, &now);
  return (static_cast<double>(now.tv_sec) * 1e9) + static_cast<double>(now.tv_nsec);
}

template <class Call>
double cost_of(int count, Call call) {
  const double start = nanoseconds();
  for (int done = 0; done < count; ++done) call();
  return (nanoseconds() - start) / count;
}

double sample(std::string_view figure, int device) {
  std::array<char, 16> bytes{};
  if (figure == "libc_rand\n") return cost_of(100'000, ::rand);
  if (figure == "libc_drand48\n") return cost_of(100'000, ::drand48);
  if (figure == "libc_clock\n") return cost_of(20'000, nanoseconds);
  if (figure == "libc_getrandom\n")
    return cost_of(2'000, [&] { return ::getrandom(bytes.data(), bytes.size(), 0); });
  return cost_of(2'000, [&] { return ::read(device, bytes.data(), bytes.size()); });
}

}  // namespace

int main() {
  // Seeded so, these are generators that a fresh clone renews.
  // NOLINTNEXTLINE(cert-msc*, bugprone-random-generator-seed)
  ::srand(static_cast<unsigned>(::time(nullptr)));
  ::srand48(::time(nullptr));  // NOLINT(concurrency-mt-unsafe)
  const int device = ::open("/dev/urandom", O_RDONLY | O_CLOEXEC);
  std::array<char, 64> figure{};
  while (std::fgets(figure.data(), figure.size(), stdin)) {
    if (::dprintf(STDOUT_FILENO, "%f\n", sample(figure.data(), device)) < 0) return 1;
  }
}
