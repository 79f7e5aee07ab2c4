#include "vmm/mapper/mapper.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "base/io/file.h"
#include "base/io/unix_socket.h"
#include "base/io/wait.h"
#include "base/text/text.h"
#include "vmm/mapper/protocol.h"

namespace unclone::vmm::mapper {
namespace {

constexpr Milliseconds kLongestAnswer = 60s;

std::optional<std::int32_t> read_word(const Fd& connection) {
  std::int32_t word = 0;
  if (::recv(connection.get(), &word, sizeof word, MSG_DONTWAIT) != sizeof word) return {};
  return word;
}

/// No stop signal cuts this short, as the guest must not run before the answer.
std::optional<std::int32_t> wait_for_word(const Fd& connection) {
  const Deadline deadline = kLongestAnswer;
  pollfd ready{connection.get(), POLLIN, 0};
  while (::poll(&ready, 1, deadline.poll_timeout()) < 0 && errno == EINTR) {
  }
  return read_word(connection);
}

Result<void> send_request(const Fd& connection, Request& request, const Fd& image) {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  iovec bytes{&request, sizeof request};
  msghdr message{.msg_iov = &bytes, .msg_iovlen = 1};
  if (image) {
    const cmsghdr header{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    const int number = image.get();
    std::memcpy(control.data(), &header, sizeof header);
    std::memcpy(&control[CMSG_LEN(0)], &number, sizeof number);
    message.msg_control = control.data();
    message.msg_controllen = control.size();
  }
  // The mapper ignores a request that is not whole.
  if (::sendmsg(connection.get(), &message, MSG_NOSIGNAL) != sizeof request)
    return fail_errno("reach the VMM's mapper");
  return {};
}

/// What does not fit is left out.
template <class Item, std::size_t kMost>
void add(List<Item, kMost>& list, Item item) {
  if (list.count < kMost) list.items.at(list.count++) = item;
}

/// A VMM opens the one that it inherits again.
Result<void> add_descriptors(Request& request, pid_t vmm) {
  const Path folder = fmt::format("/proc/{}/fd", vmm);
  add<std::int32_t>(request.descriptors, kMemory);
  for (const std::string& name : TRY(list_folder(folder))) {
    const std::int32_t number = parse_number<std::int32_t>(name).value_or(kMemory);
    if (number != kMemory && leads_to_memory_file(folder / name, kMemoryFileName))
      add(request.descriptors, number);
  }
  return {};
}

}  // namespace

Result<std::optional<Mapper>> Mapper::connect(const Path& folder, const Child& vmm) {
  Result<Fd> connection = connect_unix(folder / kSocketName);
  if (!connection && nobody_listens(connection.error())) return std::nullopt;
  Mapper mapper(TRY(std::move(connection)), vmm);
  TRY(wait_readable(mapper.connection_, kLongestAnswer, "the VMM's mapper"));
  if (read_word(mapper.connection_) != kVersion) return std::nullopt;
  return mapper;
}

Result<void> Mapper::describe(const GuestMemory& memory) && {
  return ask(memory, Fd());
}

Result<void> Mapper::remap(const GuestMemory& memory, const VerifiedImage& image) && {
  if (image.size() != length_of(memory.regions()))
    return fail(Fault::internal, "the new image has another size than the guest's memory");
  // Opened anew, so that it shares no offset or flags with ours.
  return ask(memory, TRY(Fd::open(image.file().proc_path(), O_RDONLY)));
}

Result<void> Mapper::ask(const GuestMemory& memory, const Fd& image) {
  Request request;
  for (const Extent& region : memory.regions())
    add(request.regions, {region.offset, region.length});
  TRY(add_descriptors(request, vmm_->pid()));
  if (image) {
    Extents parts = TRY(memory.mappings());
    std::ranges::sort(parts, std::greater(), &Extent::length);
    for (const Extent& part : parts) add(request.bulk, {part.offset, part.length});
  }
  TRY(send_request(connection_, request, image));
  const std::optional<std::int32_t> error_number = wait_for_word(connection_);
  if (error_number == 0) return {};
  if (error_number)
    return fail(Fault::guest, "the VMM's mapper fails with error {}", *error_number);
  ::syscall(SYS_pidfd_send_signal, vmm_->exit_event().get(), SIGKILL, nullptr, 0);
  return fail(Fault::guest, "the VMM's mapper has not answered");
}

Result<Fd> take_userfaultfd(const Child& vmm) {
  Fd file(static_cast<int>(::syscall(SYS_pidfd_getfd, vmm.exit_event().get(), kUserfaultfd, 0)));
  if (!file) return fail_errno("take the VMM's userfaultfd");
  // The VMM could have put any of its files there, but can make no other of this kind.
  if (file.name() != "anon_inode:[userfaultfd]")
    return fail(Fault::guest, "the VMM has no userfaultfd");
  return file;
}

}  // namespace unclone::vmm::mapper
