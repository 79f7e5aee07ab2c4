// The ways in which a program asks the system for random bytes. These definitions come before the
// C library's. Each does what that one would, and records the draw.
#include <dlfcn.h>
#include <sys/stat.h>

#include <cstdio>

#include "hook.h"
#include "preload/draws.h"

// Before glibc 2.34, only programs that load libraries themselves have these.
#pragma weak dlerror
#pragma weak dlsym

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
// glibc's second names for its own functions. They serve until this library has been started:
// an allocator that is setting itself up must not meet dlsym.
extern "C" {
__attribute__((weak)) int __open64(const char*, int, mode_t);
__attribute__((weak)) ssize_t __read(int, void*, size_t);
__attribute__((weak)) FILE* _IO_fopen(const char*, const char*);
__attribute__((weak)) size_t _IO_fread(void*, size_t, size_t, FILE*);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace unclone::runtimes {
namespace {

ssize_t kernels_getrandom(void* buffer, size_t size, unsigned flags) {
  return with_errno(
      ask_kernel(SYS_getrandom, reinterpret_cast<long>(buffer), static_cast<long>(size), flags));
}

/// The definitions that would have been used without these.
struct Next {
  decltype(__open64)* open = __open64;
  decltype(__read)* read = __read;
  decltype(_IO_fopen)* fopen = _IO_fopen;
  decltype(_IO_fread)* fread = _IO_fread;
  decltype(kernels_getrandom)* getrandom = kernels_getrandom;
};

// NOLINTBEGIN(*-non-const-global-variables)
constinit Next next_definitions;
/// A bit for each descriptor, modulo 64, that was opened on a random device.
std::uint64_t device_bits = 0;
// NOLINTEND(*-non-const-global-variables)

template <class Function>
void look_up(Function*& function, const char* name) {
  if (void* const found = ::dlsym(RTLD_NEXT, name)) {
    function = reinterpret_cast<Function*>(found);
  } else {
    ::dlerror();  // NOLINT(concurrency-mt-unsafe): our failures are not the program's
  }
}

__attribute__((constructor)) void look_up_definitions() {
  if (::dlsym == nullptr) return;
  const int error = errno;
  look_up(next_definitions.open, "open");
  look_up(next_definitions.fopen, "fopen");
  look_up(next_definitions.fread, "fread");
  look_up(next_definitions.getrandom, "getrandom");
  look_up(next_definitions.read, "read");
  errno = error;
}

const Next& next() {
  if (next_definitions.read == nullptr) look_up_definitions();  // musl
  return next_definitions;
}

std::uint64_t bit_of(int descriptor) {
  return std::uint64_t{1} << (descriptor & 63);
}

bool names_device(const char* path) {
  return path[0] == '/' && path[1] == 'd' &&
         (::strcmp(path, "/dev/urandom") == 0 || ::strcmp(path, "/dev/random") == 0);
}

void record_opening(const void* caller, int descriptor) {
  __atomic_fetch_or(&device_bits, bit_of(descriptor), __ATOMIC_RELAXED);
  record({caller, nullptr, 0});
}

/// The descriptor may have been closed and used again. Code that has often read a device is
/// believed, so that its draws cost no second system call.
void record_reading(int descriptor, const Draw& draw) {
  constexpr std::uint32_t kOften = 16;
  constexpr dev_t kRandom = 0x108;
  constexpr dev_t kUrandom = 0x109;
  struct stat status{};
  if (times_drawn(draw.caller, draw.size) >= kOften) return;
  if (ask_kernel(SYS_fstat, descriptor, reinterpret_cast<long>(&status), 0) == 0 &&
      (status.st_rdev == kRandom || status.st_rdev == kUrandom)) {
    record(draw);
  } else {
    __atomic_fetch_and(&device_bits, ~bit_of(descriptor), __ATOMIC_RELAXED);
  }
}

int open_for(const void* caller, const char* path, int flags, mode_t mode) {
  const int descriptor = next().open(path, flags, mode);
  if (descriptor >= 0 && names_device(path)) record_opening(caller, descriptor);
  return descriptor;
}

int open_without_mode(const void* caller, const char* path, int flags) {
  if ((flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE) __builtin_trap();
  return open_for(caller, path, flags, 0);
}

ssize_t read_for(const void* caller, int descriptor, void* buffer, size_t size) {
  if ((device_bits & bit_of(descriptor)) == 0) return next().read(descriptor, buffer, size);
  const ssize_t got = next().read(descriptor, buffer, size);
  if (got > 0) record_reading(descriptor, {caller, buffer, static_cast<size_t>(got)});
  return got;
}

size_t fread_for(const void* caller, void* buffer, size_t size, size_t count, FILE* file) {
  if (device_bits == 0) return next().fread(buffer, size, count, file);
  const size_t got = next().fread(buffer, size, count, file);
  const int error = errno;
  if (const int descriptor = ::fileno(file); got > 0 && (device_bits & bit_of(descriptor)) != 0)
    record_reading(descriptor, {caller, buffer, got * size});
  errno = error;
  return got;
}

FILE* fopen_for(const void* caller, const char* path, const char* mode) {
  FILE* const file = next().fopen(path, mode);
  if (file != nullptr && names_device(path)) record_opening(caller, ::fileno(file));
  return file;
}

ssize_t getrandom_for(const void* caller, void* buffer, size_t size, unsigned flags) {
  const ssize_t got = next().getrandom(buffer, size, flags);
  if (got > 0) record({caller, buffer, static_cast<size_t>(got), flags});
  return got;
}

/// For the functions that cannot fail.
void fill_for(const void* caller, void* buffer, size_t size) {
  if (!draw_from_kernel(buffer, size)) __builtin_trap();
  if (size > 0) record({caller, buffer, size});
}

}  // namespace

UNCLONE_REPLACE(int, open, const char* path, int flags, mode_t mode) {
  return open_for(__builtin_return_address(0), path, flags, mode);
}

UNCLONE_REPLACE(int, open64, const char* path, int flags, mode_t mode) {
  return open_for(__builtin_return_address(0), path, flags, mode);
}

UNCLONE_REPLACE(FILE*, fopen, const char* path, const char* mode) {
  return fopen_for(__builtin_return_address(0), path, mode);
}

UNCLONE_REPLACE(FILE*, fopen64, const char* path, const char* mode) {
  return fopen_for(__builtin_return_address(0), path, mode);
}

UNCLONE_REPLACE(ssize_t, read, int descriptor, void* buffer, size_t size) {
  return read_for(__builtin_return_address(0), descriptor, buffer, size);
}

UNCLONE_REPLACE(size_t, fread, void* buffer, size_t size, size_t count, FILE* file) {
  return fread_for(__builtin_return_address(0), buffer, size, count, file);
}

// What _FORTIFY_SOURCE turns those calls into. Each ends the program if its check fails.
// NOLINTBEGIN(bugprone-reserved-identifier)
UNCLONE_REPLACE(int, __open_2, const char* path, int flags) {
  return open_without_mode(__builtin_return_address(0), path, flags);
}

UNCLONE_REPLACE(int, __open64_2, const char* path, int flags) {
  return open_without_mode(__builtin_return_address(0), path, flags);
}

UNCLONE_REPLACE(ssize_t, __read_chk, int descriptor, void* buffer, size_t size, size_t room) {
  if (size > room) __builtin_trap();
  return read_for(__builtin_return_address(0), descriptor, buffer, size);
}

UNCLONE_REPLACE(size_t, __fread_chk, void* buffer, size_t room, size_t size, size_t count,
                FILE* file) {
  if (size != 0 && count > room / size) __builtin_trap();
  return fread_for(__builtin_return_address(0), buffer, size, count, file);
}
// NOLINTEND(bugprone-reserved-identifier)

UNCLONE_REPLACE(ssize_t, getrandom, void* buffer, size_t size, unsigned flags) {
  return getrandom_for(__builtin_return_address(0), buffer, size, flags);
}

UNCLONE_REPLACE(int, getentropy, void* buffer, size_t size) {
  if (size > 256 || !draw_from_kernel(buffer, size)) return static_cast<int>(with_errno(-EIO));
  if (size > 0) record({__builtin_return_address(0), buffer, size, 0, true});
  return 0;
}

UNCLONE_REPLACE(long, syscall, long number, long a, long b, long c, long d, long e, long f) {
  const long result = with_errno(ask_kernel(number, a, b, c, d, e, f));
  if (static_cast<int>(number) == SYS_getrandom && result > 0) {
    record({__builtin_return_address(0), reinterpret_cast<void*>(a),  // NOLINT(*-int-to-ptr)
            static_cast<size_t>(result), static_cast<unsigned>(c)});
  }
  return result;
}

UNCLONE_REPLACE(void, arc4random_buf, void* buffer, size_t size) {
  fill_for(__builtin_return_address(0), buffer, size);
}

UNCLONE_REPLACE(std::uint32_t, arc4random) {
  std::uint32_t value = 0;
  fill_for(__builtin_return_address(0), &value, sizeof value);
  return value;
}

/// libstdc++'s std::random_device, which would ask the processor and so pass unseen.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
UNCLONE_REPLACE(unsigned, _ZNSt13random_device9_M_getvalEv) {
  unsigned value = 0;
  fill_for(__builtin_return_address(0), &value, sizeof value);
  return value;
}

}  // namespace unclone::runtimes
