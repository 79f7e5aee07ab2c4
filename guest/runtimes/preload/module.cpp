#include "preload/module.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <initializer_list>
#include <optional>

#pragma weak _dl_find_object
#pragma weak dlerror
#pragma weak dlopen
#pragma weak dlsym
// A program may have a loader but no C library, and variables are bound at once.
#pragma weak program_invocation_short_name

// What dlsym calls, in the versions of glibc that keep dlsym itself in a library of its own.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" __attribute__((weak)) void* _dl_sym(void* handle, const char* name, const void* caller);

namespace unclone::runtimes {
namespace {

std::span<char> memory_of(const dl_phdr_info& module, const Elf64_Phdr& segment) {
  // NOLINTNEXTLINE(*-int-to-ptr)
  return {reinterpret_cast<char*>(module.dlpi_addr + segment.p_vaddr), segment.p_memsz};
}

/// What dl_iterate_phdr would say of it, if its headers are in the usual place.
std::optional<dl_phdr_info> read_headers(const dl_find_object& object) {
  constexpr size_t kPage = 4096;
  const auto* const start = static_cast<const char*>(object.dlfo_map_start);
  const auto* const file = static_cast<const Elf64_Ehdr*>(object.dlfo_map_start);
  if (::memcmp(start, ELFMAG, SELFMAG) != 0 ||
      file->e_phoff + (file->e_phnum * sizeof(Elf64_Phdr)) > kPage) {
    return std::nullopt;
  }
  dl_phdr_info module{};
  module.dlpi_addr = object.dlfo_link_map->l_addr;
  module.dlpi_name = object.dlfo_link_map->l_name;
  module.dlpi_phdr = reinterpret_cast<const Elf64_Phdr*>(start + file->e_phoff);
  module.dlpi_phnum = file->e_phnum;
  return module;
}

/// Calls `visit` with each loaded segment of the module that holds `address`. Unlike dladdr, this
/// searches no symbols, and is in every C library.
template <class Visit>
void for_each_segment(const void* address, Visit visit) {
  auto visit_module = [&](const dl_phdr_info& module) {
    const std::span segments(module.dlpi_phdr, module.dlpi_phnum);
    const auto holds_it = [&](const Elf64_Phdr& segment) {
      const auto offset = reinterpret_cast<uintptr_t>(address) - module.dlpi_addr - segment.p_vaddr;
      return segment.p_type == PT_LOAD && offset < segment.p_memsz;
    };
    if (std::ranges::none_of(segments, holds_it)) return 0;
    for (const Elf64_Phdr& segment : segments) {
      if (segment.p_type == PT_LOAD) visit(module, segment);
    }
    return 1;
  };
  const auto callback = [](dl_phdr_info* module, size_t /*size*/, void* function) {
    return (*static_cast<decltype(visit_module)*>(function))(*module);
  };
  if (address == nullptr) return;
  // glibc's dl_iterate_phdr takes a lock, which a child may have inherited from another thread.
  if (::_dl_find_object != nullptr) {
    dl_find_object object{};
    // NOLINTNEXTLINE(*-const-cast)
    if (::_dl_find_object(const_cast<void*>(address), &object) != 0) return;
    if (const auto module = read_headers(object); module && visit_module(*module) != 0) return;
  }
  ::dl_iterate_phdr(callback, &visit_module);
}

/// The same for the memory of those that have just these permissions.
template <class Visit>
void for_each_segment(const void* address, unsigned flags, Visit visit) {
  for_each_segment(address, [&](const dl_phdr_info& module, const Elf64_Phdr& segment) {
    if (segment.p_flags == flags) visit(memory_of(module, segment));
  });
}

char* find_bytes(std::span<char> within, const void* bytes, size_t size) {
  return static_cast<char*>(::memmem(within.data(), within.size(), bytes, size));
}

}  // namespace

Module Module::at(const void* address) {
  Module module;
  for_each_segment(address, [&](const dl_phdr_info& found, const Elf64_Phdr& segment) {
    if (module.base_ != nullptr) return;
    module.base_ = memory_of(found, segment).data();
    module.path_ = found.dlpi_name;
  });
  return module;
}

const char* Module::file_name() const {
  // glibc has no path for the program itself.
  if (base_ != nullptr && path_[0] == '\0') return program_invocation_short_name;
  const char* const slash = ::strrchr(path_, '/');
  return slash ? slash + 1 : path_;
}

bool Module::has_name(const char* start) const {
  return ::strncmp(file_name(), start, ::strlen(start)) == 0;
}

void* Module::find_symbol(const char* name) const {
  if (base_ == nullptr || ::dlsym == nullptr) return nullptr;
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

std::span<char> Module::segment_at(const void* address) {
  std::span<char> found;
  for_each_segment(address, [&](const dl_phdr_info& module, const Elf64_Phdr& segment) {
    // They are in order.
    if (memory_of(module, segment).data() <= address) found = memory_of(module, segment);
  });
  return found;
}

void Module::keep_loaded() const {
  if (base_ == nullptr || ::dlopen == nullptr) return;
  ::dlopen(path_, RTLD_LAZY | RTLD_NOLOAD);
  ::dlerror();  // NOLINT(concurrency-mt-unsafe)
}

void* next_definition(const char* name) {
  // A position-independent Go program has a loader, but no C library.
  if (::dlsym == nullptr && _dl_sym == nullptr) return nullptr;
  if (::dlsym == nullptr)
    return _dl_sym(RTLD_NEXT, name, reinterpret_cast<const void*>(next_definition));
  void* const found = ::dlsym(RTLD_NEXT, name);
  if (found == nullptr) ::dlerror();  // NOLINT(concurrency-mt-unsafe)
  return found;
}

}  // namespace unclone::runtimes
