#include "cli/ssh/guest_server.h"

#include "base/text/base64.h"
#include "base/text/text.h"

namespace unclone::cli::ssh {
namespace {

constexpr const char* kHostKeyFile = "/etc/ssh/ssh_host_ed25519_key";

/// Takes the host key's file and the login's public key.
///
/// The settings hold the sandbox's variables, which may be secret, so they are not arguments. sshd
/// closes the descriptors that it inherits, and so opens this shell's. PAM lets in accounts that
/// have no password. The copy of this sshd in a fork has no client, and ends by ClientAlive*.
constexpr const char* kServerScript = R"sh(unset UNCLONE_SSH
sshd=$(PATH=/usr/sbin:/usr/local/sbin:/sbin:/usr/bin:$PATH; command -v sshd) || {
  echo "unclone: this sandbox has no sshd; add the package openssh-server to its template" >&2
  exit 127
}
[ -s "$1" ] || ssh-keygen -q -t ed25519 -N '' -f "$1" </dev/null >&2 || exit
[ -d /run/sshd ] || mkdir -p /run/sshd
[ -f /etc/pam.d/sshd ] && pam='UsePAM yes' || pam=
variables=$(awk 'BEGIN {
  for (name in ENVIRON) {
    entry = name "=" ENVIRON[name]
    if (name ~ /^(HOME|USER|LOGNAME|SHELL|TERM|PWD|OLDPWD|SHLVL|_)$/ || entry ~ /[\r\n]/) continue
    gsub(/["\\]/, "\\\\&", entry)
    printf " \"%s\"", entry
  }
}' 2>/dev/null)
"$sshd" -i -e -f /proc/$$/fd/3 3<<END
HostKey $1
AuthenticationMethods publickey
AuthorizedKeysFile none
AuthorizedKeysCommand /bin/echo $2
AuthorizedKeysCommandUser root
PermitRootLogin yes
ClientAliveInterval 15
ClientAliveCountMax 3
MaxSessions 100
StreamLocalBindUnlink yes
Subsystem sftp internal-sftp
LogLevel FATAL
PrintMotd no
$pam
${variables:+SetEnv$variables}
END
exit
)sh";

}  // namespace

ApiCall start_server(const std::string& sandbox, const std::string& public_key) {
  // As an argument, the script would fill every list of processes.
  const Json command = {"/bin/sh", "-c", R"(eval "$UNCLONE_SSH")"};
  const std::string script =
      fmt::format("set -- {} '{}'\n{}", kHostKeyFile, public_key, kServerScript);
  return {
      "POST",
      {"sandboxes", sandbox, "exec"},
      {},
      {{"command", command}, {"env", {{"UNCLONE_SSH", script}}}, {"user", "0"}, {"stdin", true}}};
}

Result<std::string> read_host_key(const Client& client, const std::string& sandbox) {
  constexpr std::size_t kLongestFile = 4096;
  constexpr std::size_t kEncodedKeySize = 51;
  const std::string path = fmt::format("{}.pub", kHostKeyFile);
  const Failure no_key = fail(Fault::guest, "the sandbox's {} is not an Ed25519 key", path);
  std::string file;
  TRY(client.call({.method = "GET",
                   .path = {"sandboxes", sandbox, "files"},
                   .query = {{"path", path}, {"user", "0"}},
                   .download = [&](std::string_view bytes) -> Result<void> {
                     if (file.append(bytes).size() > kLongestFile) return no_key;
                     return {};
                   }}));
  // The guest's text is not passed on, or it could add lines of its own to the known hosts.
  const std::vector<std::string_view> words = split(trim(file), ' ');
  const std::string key = from_base64(words.size() < 2 ? "" : words[1]).value_or("");
  if (key.size() != kEncodedKeySize || words[0] != "ssh-ed25519") return no_key;
  return "ssh-ed25519 " + to_base64(key);
}

}  // namespace unclone::cli::ssh
