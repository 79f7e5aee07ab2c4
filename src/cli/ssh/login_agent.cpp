#include "cli/ssh/login_agent.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include <openssl/evp.h>

#include "base/bytes.h"
#include "base/io/unix_socket.h"
#include "base/io/wait.h"
#include "base/text/base64.h"
#include "cli/ssh/settings.h"

namespace unclone::cli::ssh {
namespace {

constexpr std::string_view kAlgorithm = "ssh-ed25519";

std::string wire_number(std::size_t value) {
  return std::string(bytes_of(htonl(static_cast<std::uint32_t>(value))));
}

std::string wire_string(std::string_view bytes) {
  return wire_number(bytes.size()).append(bytes);
}

class LoginKey {
 public:
  static Result<LoginKey> make() {
    LoginKey made;
    std::string point(32, '\0');
    std::size_t size = point.size();
    if (!made.key_ || EVP_PKEY_get_raw_public_key(made.key_.get(), as_writable(point), &size) != 1)
      return fail(Fault::internal, "OpenSSL cannot make a key for SSH");
    made.blob_ = wire_string(kAlgorithm) + wire_string(point);
    return made;
  }

  const std::string& blob() const { return blob_; }
  bool is_spent() const { return !key_; }

  /// The answer to a message of the agent protocol. A login needs only these two.
  std::string answer(std::string_view request) {
    constexpr char kRefusal = 5;
    constexpr char kListKeys = 11;
    constexpr char kKeys = 12;
    constexpr char kSign = 13;
    constexpr char kSignature = 14;
    if (request.starts_with(kListKeys))
      return kKeys + wire_number(1) + wire_string(blob_) + wire_string("unclone");
    // After the key come the data's length, the data, and flags.
    const std::string opening = kSign + wire_string(blob_);
    if (!request.starts_with(opening) || request.size() < opening.size() + 8) return {kRefusal};
    const std::string signature =
        sign(request.substr(opening.size() + 4, request.size() - opening.size() - 8));
    key_.reset();
    return kSignature + wire_string(wire_string(kAlgorithm) + wire_string(signature));
  }

 private:
  /// A failure leaves zeros, which sshd refuses.
  std::string sign(std::string_view data) const {
    const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(),
                                                                          EVP_MD_CTX_free);
    std::string signature(64, '\0');
    std::size_t size = signature.size();
    if (context && EVP_DigestSignInit(context.get(), nullptr, nullptr, nullptr, key_.get()) == 1)
      EVP_DigestSign(context.get(), as_writable(signature), &size, as_unsigned(data), data.size());
    return signature;
  }

  std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key_{
      EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"), EVP_PKEY_free};
  std::string blob_;
};

/// One host's socket in the agents' folder, and the lock that makes it ours.
class AgentSocket {
 public:
  static Result<AgentSocket> claim(const std::string& host) {
    const Path folder = agents_folder();
    ::mkdir(folder.c_str(), 0700);
    struct stat status{};
    if (::lstat(folder.c_str(), &status) != 0) return fail_errno("make the folder {}", folder);
    if (!S_ISDIR(status.st_mode) || status.st_uid != ::geteuid() || (status.st_mode & 077) != 0)
      return fail(Fault::denied, "{} must be a folder that only you can open; remove it", folder);

    // One byte of one file for each host, so that no file is left for each.
    Fd lock = TRY(Fd::open(folder / ".lock", O_WRONLY | O_CREAT));
    struct flock range{.l_type = F_WRLCK,
                       .l_start = static_cast<off_t>(std::hash<std::string>()(host) >> 2),
                       .l_len = 1};
    for (const Deadline deadline = 2min; ::fcntl(lock.get(), F_OFD_SETLK, &range) != 0;) {
      if (errno != EAGAIN) return fail_errno("lock {}", lock.name());
      if (deadline.passed()) return fail(Fault::busy, "another login to {} does not end", host);
      TRY(back_off(20ms));
    }
    Fd listener = TRY(listen_unix(folder / host));
    return AgentSocket(folder / host, std::move(lock), std::move(listener));
  }

  AgentSocket(AgentSocket&&) noexcept = default;
  AgentSocket& operator=(AgentSocket&&) = delete;
  ~AgentSocket() {
    if (lock_) ::unlink(path_.c_str());
  }

  const Fd& listener() const { return listener_; }

 private:
  AgentSocket(Path path, Fd lock, Fd listener)
      : path_(std::move(path)), lock_(std::move(lock)), listener_(std::move(listener)) {}

  Path path_;
  Fd lock_;
  Fd listener_;
};

Result<void> serve_login(const std::stop_token& stop, std::optional<AgentSocket> socket,
                         LoginKey key) {
  constexpr std::size_t kLongestRequest = 256 << 10;
  const Fd stopped(::eventfd(0, EFD_CLOEXEC));
  const std::stop_callback wake(stop, [&] { ::eventfd_write(stopped.get(), 1); });
  const auto await = [&](const Fd& source) -> Result<void> {
    std::array fds = {pollfd{stopped.get(), POLLIN, 0}, pollfd{source.get(), POLLIN, 0}};
    TRY(wait_for_any(fds, Deadline::never(), "ssh"));
    if (stop.stop_requested()) return fail(Fault::interrupted, "the connection has ended");
    return {};
  };

  TRY(await(socket->listener()));
  const Fd client(::accept4(socket->listener().get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!client) return fail_errno("accept a connection from ssh");
  socket.reset();

  const auto receive = [&](std::size_t size) -> Result<std::string> {
    std::string bytes(size, '\0');
    for (std::size_t have = 0; have < size;) {
      TRY(await(client));
      const ssize_t got = ::read(client.get(), &bytes[have], size - have);
      if (got <= 0) return fail(Fault::interrupted, "ssh has hung up");
      have += got;
    }
    return bytes;
  };
  while (!key.is_spent()) {
    std::size_t size = 0;
    for (const unsigned char byte : TRY(receive(4))) size = (size << 8) | byte;
    if (size > kLongestRequest) return fail(Fault::too_large, "that is no request from ssh");
    TRY(client.write_all(wire_string(key.answer(TRY(receive(size))))));
  }
  return {};
}

}  // namespace

Result<LoginAgent> LoginAgent::start(const std::string& host) {
  LoginKey key = TRY(LoginKey::make());
  std::string line = fmt::format("{} {}", kAlgorithm, to_base64(key.blob()));
  AgentSocket socket = TRY(AgentSocket::claim(host));
  // If this fails, ssh says that it was not let in.
  std::jthread server(
      [socket = std::move(socket), key = std::move(key)](const std::stop_token& stop) mutable {
        best_effort(serve_login(stop, std::move(socket), std::move(key)));
      });
  return LoginAgent(std::move(line), std::move(server));
}

}  // namespace unclone::cli::ssh
