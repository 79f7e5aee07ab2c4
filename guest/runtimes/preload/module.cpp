#include "preload/module.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cstring>
#include <initializer_list>

#pragma weak dladdr
#pragma weak dlerror
#pragma weak dlopen
#pragma weak dlsym

// What dlsym calls, in the versions of glibc that keep dlsym itself in a library of its own.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" __attribute__((weak)) void* _dl_sym(void* handle, const char* name, const void* caller);

namespace unclone::runtimes {
namespace {

/// Calls `visit` with each segment of the module at `base` that has just these permissions.
template <class Visit>
void for_each_segment(const void* base, unsigned flags, Visit visit) {
  auto visit_module = [&](const dl_phdr_info& module) {
    const std::span headers(module.dlpi_phdr, module.dlpi_phnum);
    const auto start_of = [&](const Elf64_Phdr& header) {
      return reinterpret_cast<char*>(module.dlpi_addr + header.p_vaddr);  // NOLINT(*-int-to-ptr)
    };
    const auto is_first = [&](const Elf64_Phdr& header) {
      return header.p_type == PT_LOAD && start_of(header) == base;
    };
    if (std::ranges::none_of(headers, is_first)) return 0;
    for (const Elf64_Phdr& header : headers) {
      if (header.p_type == PT_LOAD && header.p_flags == flags)
        visit(std::span(start_of(header), header.p_memsz));
    }
    return 1;
  };
  const auto callback = [](dl_phdr_info* module, size_t /*size*/, void* function) {
    return (*static_cast<decltype(visit_module)*>(function))(*module);
  };
  if (base != nullptr) ::dl_iterate_phdr(callback, &visit_module);
}

char* find_bytes(std::span<char> within, const void* bytes, size_t size) {
  return static_cast<char*>(::memmem(within.data(), within.size(), bytes, size));
}

}  // namespace

Module Module::at(const void* address) {
  Module module;
  Dl_info info{};
  if (::dladdr != nullptr && ::dladdr(address, &info) != 0 && info.dli_fname != nullptr) {
    module.base_ = info.dli_fbase;
    module.path_ = info.dli_fname;
  }
  return module;
}

const char* Module::file_name() const {
  const char* const slash = ::strrchr(path_, '/');
  return slash ? slash + 1 : path_;
}

void* Module::find_symbol(const char* name) const {
  if (base_ == nullptr) return nullptr;
  void* symbol = ::dlsym(RTLD_DEFAULT, name);
  if (at(symbol).base_ != base_) {
    // The handle is kept, so that the library cannot be unloaded under the hooks.
    void* const library = ::dlopen(path_, RTLD_LAZY | RTLD_NOLOAD);
    symbol = library ? ::dlsym(library, name) : nullptr;
  }
  ::dlerror();  // NOLINT(concurrency-mt-unsafe): our failures are not the program's
  return at(symbol).base_ == base_ ? symbol : nullptr;
}

const char* Module::find_constant(const char* text) const {
  const char* found = nullptr;
  // Code is the larger part, and holds constants only if the linker kept the two together.
  for (const unsigned flags : {PF_R, PF_R | PF_X}) {
    for_each_segment(base_, flags, [&](std::span<char> segment) {
      if (found == nullptr) found = find_bytes(segment, text, ::strlen(text));
    });
  }
  return found;
}

char* Module::find_variable(const void* bytes, size_t size) const {
  char* found = nullptr;
  int places = 0;
  for_each_segment(base_, PF_R | PF_W, [&](std::span<char> rest) {
    while (char* const place = places < 2 ? find_bytes(rest, bytes, size) : nullptr) {
      found = place;
      ++places;
      rest = rest.subspan(place + 1 - rest.data());
    }
  });
  return places == 1 ? found : nullptr;
}

std::span<const char> Module::code() const {
  std::span<const char> code;
  for_each_segment(base_, PF_R | PF_X, [&](std::span<char> segment) {
    if (segment.size() > code.size()) code = segment;
  });
  return code;
}

void Module::keep_loaded() const {
  if (base_ == nullptr) return;
  // It fails for the program itself, which stays anyway.
  ::dlopen(path_, RTLD_LAZY | RTLD_NOLOAD);
  ::dlerror();  // NOLINT(concurrency-mt-unsafe)
}

void* next_definition(const char* name) {
  if (::dlsym == nullptr)
    return _dl_sym(RTLD_NEXT, name, reinterpret_cast<const void*>(next_definition));
  void* const found = ::dlsym(RTLD_NEXT, name);
  if (found == nullptr) ::dlerror();  // NOLINT(concurrency-mt-unsafe)
  return found;
}

}  // namespace unclone::runtimes
