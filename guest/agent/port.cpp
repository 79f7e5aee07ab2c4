#include "agent/port.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/boot/modules.h"
#include "agent/vsock.h"
#include "base/deadline.h"
#include "base/io/file.h"
#include "base/text/text.h"
#include "wire/lifecycle.h"
#include "wire/vsock.h"

namespace unclone::agent {

Result<Port> Port::open() {
  if (const std::optional<std::string> port = kernel_argument(wire::kVsockArgument)) {
    return Port(Fd(), TRY(listen_on_vsock(parse_number<std::uint32_t>(*port).value_or(0))));
  }
  const Path ports = "/sys/class/virtio-ports";
  // The port and its name arrive in messages from the device, a moment after its driver starts.
  for (const Deadline deadline = 30s; !deadline.passed(); ::poll(nullptr, 0, 2)) {
    for (const std::string& port : TRY(list_folder(ports))) {
      if (trim(read_file(ports / port / "name").value_or("")) != wire::kPortName) continue;
      return Port(TRY(Fd::open("/dev/" + port, O_RDWR | O_NONBLOCK)), Fd());
    }
  }
  return fail(Fault::not_found, "the machine has no port named {}", wire::kPortName);
}

pollfd Port::interest() const {
  if (mailbox_) return mailbox_->calls.interest();
  const auto events = static_cast<short>(POLLIN | (queue_.empty() ? 0 : POLLOUT));
  return {has_host_ ? device_.get() : -1, events, 0};
}

void Port::accept() {
  if (Fd host = accept_host(listener_, device_)) device_ = std::move(host);
}

void Port::receive() {
  if (mailbox_) {
    calls_ = mailbox_->calls.take_all();
    return;
  }
  // The driver hands over a page at a time. Take a frame's worth, then let other work have a turn.
  for (std::size_t taken = 0; taken < wire::kMaxPayload;) {
    const ssize_t got = ::read(device_.get(), inbox_.data(), inbox_.size());
    if (!listener_) {
      has_host_ = got != 0;
    } else if (got == 0 || (got < 0 && errno != EAGAIN)) {
      device_ = Fd();
    }
    if (got <= 0) return;
    const std::span<char> bytes(inbox_.data(), got);
    reader_.feed({bytes.data(), bytes.size()});
    wipe(bytes);
    taken += got;
  }
}

std::optional<wire::Frame> Port::next_call() {
  if (!calls_.empty()) {
    wire::Frame frame = std::move(calls_.front());
    calls_.pop_front();
    return frame;
  }
  for (;;) {
    // An error is what a host that died left behind. There is nobody to tell.
    if (auto frame = reader_.next()) return *std::move(frame);
  }
}

void Port::send(wire::Frame frame) {
  if (mailbox_) return mailbox_->replies.put({conversation_, std::move(frame)});
  queue_ += wire::to_bytes(frame);
}

void Port::start_over(std::string_view nonce) {
  if (mailbox_) {
    ++conversation_;
  } else {
    queue_ = nonce;
  }
}

void Port::flush() {
  std::size_t sent = 0;
  while (sent < queue_.size()) {
    const std::string_view rest = std::string_view(queue_).substr(sent);
    const ssize_t written = listener_
                                ? ::send(device_.get(), rest.data(), rest.size(), MSG_NOSIGNAL)
                                : ::write(device_.get(), rest.data(), rest.size());
    if (written <= 0) break;
    sent += written;
  }
  queue_.erase(0, sent);
}

void Port::forget_past() {
  reader_.forget_past();
  if (calls_.empty()) calls_ = std::deque<wire::Frame>();
  // shrink_to_fit may keep the old memory.
  std::string(queue_).swap(queue_);  // NOLINT(modernize-shrink-to-fit)
}

}  // namespace unclone::agent
