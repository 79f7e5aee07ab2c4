#include "openssl/hidden_copy.h"

#include <array>
#include <climits>
#include <cstdio>

#include "file_text.h"
#include "hook.h"
#include "openssl/settings.h"

namespace unclone::runtimes {
namespace {

const char* provider_file() {
  return UNCLONE_HOOK_FILE("openssl.so");
}

// The "?" lets OpenSSL fall back on its own generator, should ours not load. A name's part after
// the dot is ignored, so the user's own list of providers stays beside this one.
constexpr const char* kExtension = R"(
[default]
openssl_conf = %.*s
[%.*s]
providers.unclone = unclone_providers
random = unclone_random
[unclone_providers]
%s
unclone = unclone_provider
[unclone_default]
activate = 1
[unclone_provider]
module = %s
activate = 1
[unclone_random]
random = CTR-DRBG
properties = ?provider=unclone
)";

std::array<char, PATH_MAX> default_path(const Module& module) {
  std::array<char, PATH_MAX> path{};
  if (const char* const folder = module.find_constant("OPENSSLDIR: \"")) {
    const char* const name = ::strchr(folder, '"') + 1;
    (void)::snprintf(path.data(), path.size(), "%.*s/openssl.cnf",
                     static_cast<int>(::strcspn(name, "\"")), name);
  }
  return path;
}

/// The file stays open, as there is no telling when OpenSSL has read it.
int write_extended(std::string_view text) {
  const Settings settings = read_settings(text);
  if (!settings.can_be_extended) return -1;
  const int file = static_cast<int>(::syscall(SYS_memfd_create, "openssl.cnf", MFD_CLOEXEC));
  if (file < 0) return -1;
  const auto& [section, activates_providers, extensible] = settings;
  const int length = static_cast<int>(section.size());
  // Activating any provider turns off the fallback to the default one.
  if (::write(file, text.data(), text.size()) == static_cast<long>(text.size()) &&
      ::dprintf(file, kExtension, length, section.data(), length, section.data(),
                activates_providers ? "" : "default = unclone_default", provider_file()) > 0) {
    return file;
  }
  ::close(file);
  return -1;
}

}  // namespace

char* extend_configuration(const Module& module, const char* users_path) {
  // It has providers, and can load one.
  if (!module.find_constant("OSSL_provider_init") || !module.find_constant("dlfcn_load") ||
      ::access(provider_file(), R_OK) != 0 || ::access("/proc/self/fd", X_OK) != 0) {
    return nullptr;
  }
  const FileText text(users_path ? users_path : default_path(module).data());
  // For OpenSSL too, a missing file is an empty one.
  const int file = text || text.is_missing() ? write_extended(text.get()) : -1;
  if (file < 0) return nullptr;
  static thread_local std::array<char, 32> path;
  (void)::snprintf(path.data(), path.size(), "/proc/self/fd/%d", file);
  return path.data();
}

}  // namespace unclone::runtimes
