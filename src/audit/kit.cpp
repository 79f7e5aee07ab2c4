#include "audit/kit.h"

#include "image/embedded.h"

namespace unclone::audit {

std::vector<KitFile> kit_files() {
  return {{"probes", embedded::native_probes(), 0755},
          {"probes.py", embedded::python_probes()},
          {"probes.js", embedded::node_probes()},
          {"Probes.class", embedded::java_probes()}};
}

std::vector<std::string> tls_server_command() {
  const std::string address = fmt::format("127.0.0.1:{}", kTlsPort);
  return {"openssl", "s_server", "-www", "-quiet", "-cert", "tls.pem", "-accept", address};
}

std::vector<std::string> command_of(Source source, const Path& folder) {
  if (source == Source::node) return {"node", folder / "probes.js"};
  if (source == Source::python) return {"python3", folder / "probes.py", std::to_string(kTlsPort)};
  if (source == Source::java) return {"java", "-cp", folder, "Probes"};
  return {folder / "probes"};
}

}  // namespace unclone::audit
