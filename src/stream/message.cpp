#include "stream/message.h"

#include <sys/socket.h>

#include <array>
#include <cstring>

#include "base/text/text.h"

namespace unclone::stream {
namespace {

/// The header of a message with room for one descriptor.
struct Envelope {
  explicit Envelope(std::string& text) : content{text.data(), text.size()} {}

  iovec content;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = &content,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
};

std::optional<std::uint64_t> take_number(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find(' '));
  text.remove_prefix(std::min(word.size() + 1, text.size()));
  return parse_number<std::uint64_t>(word);
}

}  // namespace

Result<void> send_message(const Fd& socket, std::string_view text, const Fd& descriptor) {
  std::string content(text);
  Envelope envelope(content);
  if (descriptor) {
    const cmsghdr rights{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    const int number = descriptor.get();
    std::memcpy(envelope.control.data(), &rights, sizeof rights);
    std::memcpy(&envelope.control.at(CMSG_LEN(0)), &number, sizeof number);
  } else {
    envelope.header.msg_controllen = 0;
  }
  if (::sendmsg(socket.get(), &envelope.header, MSG_NOSIGNAL) < 0) {
    return fail_errno("send a message");
  }
  return {};
}

Result<Message> take_message(const Fd& socket) {
  Message message{std::string(kLongestMessage, '\0')};
  Envelope envelope(message.text);
  const ssize_t size = ::recvmsg(socket.get(), &envelope.header, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
  if (size < 0) return fail_errno("receive a message");
  if (size == 0) return fail(Fault::internal, "a file's server has ended too early");
  message.text.resize(size);
  const cmsghdr* const rights = CMSG_FIRSTHDR(&envelope.header);
  if (rights && rights->cmsg_type == SCM_RIGHTS && rights->cmsg_len >= CMSG_LEN(sizeof(int))) {
    int number = -1;
    std::memcpy(&number, &envelope.control.at(CMSG_LEN(0)), sizeof number);
    message.descriptor = Fd(number);
  }
  return message;
}

std::string encode(const Error& error) {
  return fmt::format("{} {}", static_cast<int>(error.fault),
                     error.message.substr(0, kLongestMessage / 2));
}

Error decode_error(std::string_view text) {
  const auto fault = static_cast<Fault>(take_number(text).value_or(0));
  return {fault, std::string(text)};
}

std::string encode(const Status& status) {
  return fmt::format("{} {} {} {}", status.arrived, status.total, status.failed_reads,
                     status.failure ? encode(*status.failure) : "");
}

Result<Status> decode_status(std::string_view text) {
  const std::optional<std::uint64_t> arrived = take_number(text);
  const std::optional<std::uint64_t> total = take_number(text);
  const std::optional<std::uint64_t> failed_reads = take_number(text);
  if (!arrived || !total || !failed_reads)
    return fail(Fault::internal, "a streamed file's status is malformed");
  Status status{*arrived, *total, *failed_reads};
  if (!text.empty()) status.failure = decode_error(text);
  return status;
}

}  // namespace unclone::stream
