// What is put into a machine so that it can answer the probes, on this host or on any platform.
#pragma once

#include <sys/types.h>

#include <vector>

#include "audit/probe.h"

namespace unclone::audit {

inline constexpr int kSshPort = 22022;
inline constexpr int kTlsPort = 22443;

struct KitFile {
  std::string_view name;
  std::string_view content;
  mode_t mode = 0644;
};

std::vector<KitFile> kit_files();

/// For a shell in the kit's folder. It makes the file that the TLS servers need.
inline constexpr std::string_view kMakeCertificate =
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=probe "
    "-keyout tls.pem -out tls.pem";

/// To be run in the kit's folder.
std::vector<std::string> tls_server_command();

/// The program that answers the probes of `source`, for a kit in `folder`.
std::vector<std::string> command_of(Source source, const Path& folder);

}  // namespace unclone::audit
