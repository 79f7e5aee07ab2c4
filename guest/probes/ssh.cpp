#include "probes/ssh.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/bytes.h"
#include "base/io/fd.h"
#include "base/io/file.h"
#include "base/text/text.h"

namespace unclone::probes {
namespace {

std::string with_length(std::string_view bytes) {
  return std::string(bytes_of(htonl(static_cast<std::uint32_t>(bytes.size())))).append(bytes);
}

std::string packet(const std::string& payload) {
  const std::size_t padding = 4 + ((8 - ((payload.size() + 9) % 8)) % 8);
  return with_length(static_cast<char>(padding) + payload + std::string(padding, '\0'));
}

std::string opening() {
  constexpr char kKexInit = 20;
  constexpr char kEcdhInit = 30;
  std::string offer = kKexInit + std::string(16, '\0');
  for (const char* names : {"curve25519-sha256", "ssh-ed25519", "aes128-ctr", "aes128-ctr",
                            "hmac-sha2-256", "hmac-sha2-256", "none", "none", "", ""}) {
    offer += with_length(names);
  }
  offer.append(5, '\0');
  const std::string base_point = '\x09' + std::string(31, '\0');
  return "SSH-2.0-probe\r\n" + packet(offer) + packet(kEcdhInit + with_length(base_point));
}

bool sshd_runs() {
  return std::ranges::any_of(
      list_folder("/proc").value_or(std::vector<std::string>()),
      [](const std::string& pid) { return read_file(Path("/proc") / pid / "comm") == "sshd\n"; });
}

Result<std::string> ask_for_key(std::uint16_t port) {
  constexpr std::size_t kKeySize = 32;
  const Fd socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in server{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
  if (!socket ||
      ::connect(socket.get(), reinterpret_cast<const sockaddr*>(&server), sizeof server) != 0) {
    return fail_errno("connect to sshd");
  }
  TRY(socket.write_all(opening()));

  const std::string before_key =
      with_length("ssh-ed25519") + with_length(std::string(kKeySize, '\0')).substr(0, 4);
  std::string reply;
  std::array<char, 4096> buffer{};
  for (ssize_t got = 0; (got = ::recv(socket.get(), buffer.data(), buffer.size(), 0)) > 0;) {
    reply.append(buffer.data(), got);
    const std::size_t at = reply.find(before_key);
    if (at != std::string::npos && reply.size() >= at + before_key.size() + kKeySize) {
      return to_hex(reply.substr(at + before_key.size(), kKeySize));
    }
  }
  return fail(Fault::guest, "sshd hung up before it showed a host key");
}

}  // namespace

Result<std::string> fetch_ssh_host_key(std::uint16_t port) {
  // A server that has been told to reload its keys stops listening for a moment.
  for (int tries = 200;; --tries) {
    Result<std::string> key = ask_for_key(port);
    if (key || tries == 0 || !sshd_runs()) return key;
    ::usleep(100'000);
  }
}

}  // namespace unclone::probes
