#include "stream/mount.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>

#include "base/process/child.h"
#include "base/process/user_namespace.h"

namespace unclone::stream {
namespace {

// Nothing in this namespace allocates: it also runs in a child that has our memory.

struct Obstacle {
  const char* action = nullptr;
  int error_number = errno;
  bool needs_namespace = false;
};

constexpr const char* kEnterNamespace = "enter a user namespace to mount FUSE";

using ShortText = std::array<char, 48>;

template <class... Args>
ShortText short_text(fmt::format_string<Args...> format, Args&&... args) {
  ShortText text{};
  fmt::format_to_n(text.data(), text.size() - 1, format, std::forward<Args>(args)...);
  return text;
}

bool enter_user_namespace() {
  const OwnIds ids;
  // The maps of a process that cannot dump core belong to root.
  return ::prctl(PR_SET_DUMPABLE, 1) == 0 && ::unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
         ids.map();
}

Obstacle try_to_mount(Mount& mount, bool is_privileged) {
  const Fd context(::fsopen("fuse", FSOPEN_CLOEXEC));
  if (!context) return {"use the FUSE file system", errno, errno == EPERM};
  // The kernel wants the device opened in the user namespace that mounts.
  mount.device = Fd(::open("/dev/fuse", O_RDWR | O_CLOEXEC | O_NONBLOCK));
  if (!mount.device) return {"open /dev/fuse"};

  const auto set = [&](const char* key, unsigned value) {
    const ShortText text = short_text("{}", value);
    return ::fsconfig(context.get(), FSCONFIG_SET_STRING, key, text.data(), 0) == 0;
  };
  constexpr unsigned kFolderInOctalDigits = 40000;
  if (!set("fd", mount.device.get()) || !set("rootmode", kFolderInOctalDigits) ||
      !set("user_id", ::geteuid()) || !set("group_id", ::getegid()) ||
      // VMMs then have users of their own. Only one who is given the file can reach this mount.
      (is_privileged &&
       ::fsconfig(context.get(), FSCONFIG_SET_FLAG, "allow_other", nullptr, 0) != 0) ||
      ::fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) != 0) {
    return {"make a FUSE file system"};
  }
  mount.root = Fd(::fsmount(context.get(), FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV));
  return {mount.root ? nullptr : "mount a FUSE file system"};
}

}  // namespace

Result<Mount> Mount::create() {
  Mount mount;
  Obstacle obstacle = try_to_mount(mount, true);
  if (obstacle.needs_namespace)
    obstacle = enter_user_namespace() ? try_to_mount(mount, false) : Obstacle{kEnterNamespace};
  if (obstacle.action) return system_failure(obstacle.error_number, obstacle.action);
  return mount;
}

Result<Mount> Mount::create_apart() {
  Mount mount;
  Obstacle obstacle = try_to_mount(mount, true);
  if (obstacle.needs_namespace) {
    const OwnIds ids;
    const int made = call_apart(CLONE_NEWUSER | CLONE_NEWNS, [&] {
      if (!ids.map()) return -1;
      obstacle = try_to_mount(mount, false);
      return 0;
    });
    if (made != 0) obstacle = {kEnterNamespace};
  }
  if (obstacle.action) return system_failure(obstacle.error_number, obstacle.action);
  return mount;
}

}  // namespace unclone::stream
