#include "base/process/user_namespace.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/io/file.h"
#include "base/process/child.h"

namespace unclone {
namespace {

bool write_own_setting(const char* path, std::string_view text) {
  const Fd file(::open(path, O_WRONLY | O_CLOEXEC));
  return file && ::write(file.get(), text.data(), text.size()) >= 0;
}

}  // namespace

OwnIds::OwnIds() {
  fmt::format_to_n(users_.data(), users_.size() - 1, "{0} {0} 1", ::geteuid());
  fmt::format_to_n(groups_.data(), groups_.size() - 1, "{0} {0} 1", ::getegid());
}

bool OwnIds::map() const {
  return write_own_setting("/proc/self/setgroups", "deny") &&
         write_own_setting("/proc/self/uid_map", users_.data()) &&
         write_own_setting("/proc/self/gid_map", groups_.data());
}

Result<Fd> make_network_without_root() {
  const OwnIds ids;
  Fd made(call_apart(CLONE_NEWUSER | CLONE_NEWNET, [&] {
    return ids.map() ? ::open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC) : -1;
  }));
  if (made) return made;
  // A kernel without them, or a container's filter, says one of these.
  const int error_number = errno == EINVAL || errno == ENOSYS ? EPERM : errno;
  if (error_number == ENOSPC && read_file("/proc/sys/user/max_user_namespaces") == "0\n") {
    return fail(Fault::denied, "cannot make a user namespace: user.max_user_namespaces is 0");
  }
  return system_failure(error_number, "make a user namespace");
}

Fd lower_owner_of(int name_space) {
  Fd owner(::ioctl(name_space, NS_GET_USERNS));
  // The kernel shows no user namespace that is above ours, so ours has no parent.
  if (!owner || !Fd(::ioctl(owner.get(), NS_GET_PARENT))) return {};
  return owner;
}

}  // namespace unclone
