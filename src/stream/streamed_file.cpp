#include "stream/streamed_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include "base/io/wait.h"
#include "stream/message.h"
#include "stream/mount.h"

namespace unclone::stream {
namespace {

Result<Fd> open_in_mount(const Message& mount) {
  Fd file(::openat(mount.descriptor.get(), mount.text.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return fail_errno("open the streamed file {}", mount.text);
  return file;
}

bool means_no_server(int error_number) {
  return error_number == ENOTCONN || error_number == ECONNABORTED;
}

}  // namespace

Result<void> check_host() {
  return without_value(Mount::create_apart());
}

Result<Fd> receive(const Fd& socket, Deadline deadline) {
  TRY(wait_readable(socket, deadline, "the server of a streamed file"));
  const Message mount = TRY(take_message(socket));
  if (!mount.descriptor) return Failure(decode_error(mount.text));
  // A server that is killed while it waits for its own answer can never end. So its descriptor is
  // opened here, and a first close teaches the kernel that closing needs no answer.
  TRY(open_in_mount(mount));
  Fd file = TRY(open_in_mount(mount));
  TRY(send_message(socket, mount.text, TRY(open_in_mount(mount))));
  return file;
}

bool is_streamed(const Fd& file) {
  struct statfs system{};
  if (::fstatfs(file.get(), &system) != 0) return means_no_server(errno);
  return system.f_type == FUSE_SUPER_MAGIC && status_of(file).has_value();
}

Result<Status> status_of(const Fd& file) {
  std::string text(kLongestMessage, '\0');
  const ssize_t size = ::fgetxattr(file.get(), kStatusAttribute, text.data(), text.size());
  if (size < 0 && means_no_server(errno)) {
    return fail(Fault::internal, "the server of the streamed file {} has died", file.name());
  }
  if (size < 0) return fail_errno("get the status of {}", file.name());
  text.resize(size);
  return decode_status(text);
}

}  // namespace unclone::stream
