#include "preload/program.h"

#include <dlfcn.h>
#include <pthread.h>

#include <cstring>

#pragma weak dlerror
#pragma weak dlsym

// What pthread_atfork calls. That itself is in a part of glibc that has to be linked in.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" __attribute__((weak)) int __register_atfork(void (*)(), void (*)(), void (*)(), void*);
// musl has only this.
#pragma weak pthread_atfork

namespace unclone::runtimes {

void* find_in_program(const char* name) {
  if (::dlsym == nullptr) return nullptr;
  void* const symbol = ::dlsym(RTLD_DEFAULT, name);
  if (symbol == nullptr) ::dlerror();  // NOLINT(concurrency-mt-unsafe): not the program's failure
  return symbol;
}

char* variable_in(std::span<const char> code, const char* before, const char* after) {
  std::int32_t displacement = 0;
  const size_t head = ::strlen(before);
  const size_t tail = ::strlen(after);
  const size_t size = head + sizeof displacement + tail;
  for (; code.size() >= size; code = code.subspan(1)) {
    if (::memcmp(code.data(), before, head) != 0 ||
        ::memcmp(code.data() + size - tail, after, tail) != 0) {
      continue;
    }
    ::memcpy(&displacement, &code[head], sizeof displacement);
    // NOLINTNEXTLINE(*-int-to-ptr)
    return reinterpret_cast<char*>(reinterpret_cast<std::intptr_t>(code.data() + size) +
                                   displacement);
  }
  return nullptr;
}

void around_forks(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  if (__register_atfork != nullptr) {
    __register_atfork(before, in_parent, in_child, nullptr);
  } else if (::pthread_atfork != nullptr) {
    ::pthread_atfork(before, in_parent, in_child);
  }
}

}  // namespace unclone::runtimes
