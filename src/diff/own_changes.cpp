#include "diff/own_changes.h"

#include <fnmatch.h>

#include <algorithm>

#include "wire/certificate.h"

namespace unclone::diff {

bool is_renewed_or_mounted(const std::string& path) {
  constexpr std::array<std::string_view, 5> kMounts = {"/dev", "/proc", "/run", "/sys",
                                                       "/usr/lib/unclone"};
  // The patterns are literals, so they end in a NUL.
  const auto matches = [&](std::string_view pattern) {
    return ::fnmatch(pattern.data(), path.c_str(), FNM_PATHNAME) == 0;
  };
  return std::ranges::count(kMounts, path) > 0 || path == wire::kSnakeoilKey ||
         path == wire::kSnakeoilCertificate || path == wire::kSnakeoilLink ||
         std::ranges::any_of(wire::kPerMachineFiles, matches);
}

bool is_written_at_boot(std::string_view path) {
  constexpr auto kWritten = std::to_array<std::string_view>(
      {kHostsFile, "/etc/ld.so.preload", "/etc/mtab", "/etc/profile.d/00-unclone-path.sh",
       "/etc/resolv.conf", "/sbin/modprobe", "/usr/local/include/unclone.h", "/usr/sbin/modprobe"});
  return std::ranges::count(kWritten, path) > 0;
}

bool is_folder_made_at_boot(const std::string& path) {
  constexpr std::array kMade = {"/lib/modules",       "/lib/modules/*",      "/usr/lib/modules",
                                "/usr/lib/modules/*", "/var/lib/containerd", "/var/lib/containers",
                                "/var/lib/docker"};
  return std::ranges::any_of(kMade, [&](const char* pattern) {
    return ::fnmatch(pattern, path.c_str(), FNM_PATHNAME) == 0;
  });
}

std::string without_own_host(std::string hosts) {
  constexpr std::string_view kLineEnd = " # renewed by unclone\n";
  const std::size_t end = hosts.find(kLineEnd);
  if (end == std::string::npos) return hosts;
  const std::size_t start = hosts.rfind('\n', end) + 1;
  return hosts.erase(start, end + kLineEnd.size() - start);
}

}  // namespace unclone::diff
