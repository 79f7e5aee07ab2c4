// The kernel's random generator.
//
// Credited entropy only enters the input pool, and the generator would not draw on it for up to a
// minute. The forced reseed makes it do so now, and voids the per-CPU batches and the states that
// the vDSO keeps in processes. None of this depends on vmgenid.
#include <linux/random.h>
#include <sys/ioctl.h>

#include <array>

#include "renew/open_file.h"
#include "renew/step.h"

namespace unclone::renew {
namespace {

constexpr int kSeedBytes = 32;

/// The kernel's rand_pool_info, with room for the bytes.
struct Seed {
  int bits = 8 * kSeedBytes;
  int size = kSeedBytes;
  std::array<char, kSeedBytes> bytes{};
};

Result<Action> prepare_kernel_generator(const Census& /*census*/) {
  const OpenFile device = TRY(OpenFile::open("/dev/random"));
  return [device](const Renewal& renewal) -> Result<void> {
    Seed seed;
    if (renewal.entropy->reveal().copy(seed.bytes.data(), kSeedBytes) != kSeedBytes) {
      return fail(Fault::invalid, "the seed is shorter than {} bytes", kSeedBytes);
    }
    const int credited = ::ioctl(device.fd().get(), RNDADDENTROPY, &seed);
    wipe(seed.bytes);
    if (credited != 0) return fail_errno("credit entropy");
    if (::ioctl(device.fd().get(), RNDRESEEDCRNG) != 0) return fail_errno("force a reseed");
    return {};
  };
}

}  // namespace

const Step kKernelGenerator{"kernel_generator", carries<&Renewal::entropy>,
                            prepare_kernel_generator};

}  // namespace unclone::renew
