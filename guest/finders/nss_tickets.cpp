// A server that uses NSS's libssl makes its keys for tickets when it first needs them, and keeps
// them in a token, out of reach. A static variable shows that it has.
#include <array>

#include "finders/finders.h"

namespace unclone::finders {
namespace nss_tickets {
namespace {

/// sslSelfEncryptKeys.
struct Keys {
  std::uint32_t is_made;
  std::uint32_t is_begun;
  std::uint32_t status;
  std::array<std::uint32_t, 3> random_name;
  std::uint64_t rest_of_name;
  std::uint64_t cipher_key;
  std::uint64_t mac_key;
};

bool are_made(const FrozenProcess& process, const Keys& keys) {
  return keys.is_made == 1 && keys.status == 0 && std::ranges::count(keys.random_name, 0U) == 0 &&
         process.mapping_at(keys.cipher_key) != nullptr &&
         process.mapping_at(keys.mac_key) != nullptr;
}

}  // namespace
}  // namespace nss_tickets

void find_nss_tickets(const FrozenProcess& process, Generators& generators) {
  using nss_tickets::Keys;
  constexpr std::uint64_t kMostVariableBytes = std::uint64_t{64} << 10;
  const auto libssl = std::ranges::find_if(process.modules, [](const inspect::Module& module) {
    return inspect::file_name_of(module.first.name).starts_with("libssl3.so");
  });
  if (libssl == process.modules.end()) return;
  for (const Elf64_Phdr& segment : libssl->segments) {
    if (segment.p_type != PT_LOAD || segment.p_memsz <= segment.p_filesz) continue;
    const std::uint64_t address = libssl->bias + segment.p_vaddr + segment.p_filesz;
    const std::uint64_t size = std::min(segment.p_memsz - segment.p_filesz, kMostVariableBytes);
    const std::string bytes = process.read(address, size).value_or("");
    for (std::size_t at = -address % alignof(Keys); at + sizeof(Keys) <= bytes.size();
         at += alignof(Keys)) {
      if (nss_tickets::are_made(process, inspect::value_in<Keys>(bytes, at)))
        return generators.note_cryptographic_gap("NSS's keys for TLS tickets cannot be reached");
    }
  }
}

}  // namespace unclone::finders
