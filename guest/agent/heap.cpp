#include "agent/heap.h"

#include <malloc.h>
#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <new>

namespace {

bool is_heap_usable = true;  // NOLINT(*-non-const-global-variables)

}  // namespace

void unclone::agent::leave_heap_alone() {
  is_heap_usable = false;
}

// NOLINTBEGIN(*-new-delete-overloads, cert-dcl54-cpp, *-inconsistent-declaration-parameter-name)
[[gnu::noinline]] void* operator new(std::size_t size) {
  void* memory = is_heap_usable ? ::malloc(size)
                                : ::mmap(nullptr, size + 1, PROT_READ | PROT_WRITE,
                                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == nullptr || memory == MAP_FAILED) throw std::bad_alloc();
  return memory;
}

/// All that passes through the agent may be a secret, and its heap is in every snapshot.
[[gnu::noinline]] void operator delete(void* memory) noexcept {
  if (memory == nullptr || !is_heap_usable) return;
  ::explicit_bzero(memory, ::malloc_usable_size(memory));
  ::free(memory);
}

void operator delete(void* memory, std::size_t /*size*/) noexcept {
  ::operator delete(memory);
}
// NOLINTEND(*-new-delete-overloads, cert-dcl54-cpp, *-inconsistent-declaration-parameter-name)
