#include "agent/boot/login_path.h"

#include <algorithm>
#include <array>

#include "agent/files/plain_file.h"
#include "base/io/file.h"
#include "base/process/environment.h"

namespace unclone::agent {

Result<void> install_login_path() {
  // It comes first, so what other scripts add to PATH stays.
  const Path script = "/etc/profile.d/00-unclone-path.sh";
  const std::string profile = read_plain_file("/etc/profile");
  if (profile.empty()) return {};
  TRY(make_folders(script.parent_path(), 0755));
  TRY(put_plain_file(script,
                     "# The PATH that the template, the sandbox or the command was given.\n"
                     "if [ -n \"${UNCLONE_PATH-}\" ]; then export PATH=\"$UNCLONE_PATH\"; fi\n"));
  if (profile.find("profile.d") != std::string::npos) return {};
  return put_plain_file("/etc/profile",
                        fmt::format("{0}\n[ ! -r {1} ] || . {1}\n", profile, script));
}

std::vector<std::string> with_login_path(std::vector<std::string> chosen) {
  const auto path = std::ranges::find_if(
      chosen, [](const std::string& entry) { return entry.starts_with("PATH="); });
  if (path == chosen.end()) return chosen;
  const std::array copy = {"UNCLONE_" + *path};
  return overlay(std::move(chosen), copy);
}

}  // namespace unclone::agent
