#include "net/name_space.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <csignal>
#include <cstdlib>
#include <optional>

#include "base/io/file.h"
#include "base/process/child.h"
#include "base/process/user_namespace.h"
#include "base/text/text.h"

namespace unclone::net {
namespace {

/// What a descriptor leads to stays in the namespace in which it was made.
Result<Fd> made_inside(const Fd& name_space, std::string_view purpose,
                       const std::function<int()>& make) {
  const Fd owner = lower_owner_of(name_space.get());
  const auto enter_and_make = [&] {
    const bool entered =
        ::setns(owner.get(), CLONE_NEWUSER) == 0 && ::setns(name_space.get(), CLONE_NEWNET) == 0;
    return entered ? make() : -1;
  };
  std::optional<Visit> visit;
  if (!owner) visit.emplace(TRY(Visit::to(name_space)));
  Fd made(owner ? call_apart(0, enter_and_make) : make());
  if (!made) return fail_errno("{}", purpose);
  return made;
}

}  // namespace

Result<Fd> current_name_space() {
  return Fd::open("/proc/thread-self/ns/net", O_RDONLY);
}

Result<Fd> make_name_space() {
  Result<Fd> made;
  quiet_thread([&] {
    made = ::unshare(CLONE_NEWNET) == 0 ? current_name_space()
                                        : fail_errno("make a network namespace");
  }).join();
  return made;
}

bool same_name_space(const Fd& one, const Fd& other) {
  struct stat first{};
  struct stat second{};
  return ::fstat(one.get(), &first) == 0 && ::fstat(other.get(), &second) == 0 &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

Result<Visit> Visit::to(const Fd& name_space) {
  Fd home = TRY(current_name_space());
  if (same_name_space(home, name_space)) return Visit(Fd());
  if (::setns(name_space.get(), CLONE_NEWNET) != 0) return fail_errno("enter a network namespace");
  return Visit(std::move(home));
}

Visit::~Visit() {
  // A thread that stayed would do the host's work on a guest's network.
  if (home_ && ::setns(home_.get(), CLONE_NEWNET) != 0) std::abort();
}

Result<Fd> open_socket(const Fd& name_space, int family, int type, int protocol,
                       std::string_view purpose) {
  return made_inside(name_space, purpose,
                     [&] { return ::socket(family, type | SOCK_CLOEXEC, protocol); });
}

Result<Fd> open_inside(const Fd& name_space, const Path& path, int flags) {
  return made_inside(name_space, fmt::format("open {}", path),
                     [&] { return ::open(path.c_str(), flags | O_CLOEXEC); });
}

Result<void> set_sysctl(const Fd& name_space, std::string_view name, std::string_view value) {
  return TRY(open_inside(name_space, Path("/proc/sys/net") / name, O_WRONLY)).write_all(value);
}

bool sysctl_is_on(const Fd& name_space, std::string_view name) {
  const auto value =
      open_inside(name_space, Path("/proc/sys/net") / name, O_RDONLY).and_then([](const Fd& file) {
        return file.read_all(64);
      });
  return value && trim(*value) != "0";
}

bool kernel_has_ipv6() {
  return path_exists("/proc/sys/net/ipv6/conf");
}

std::thread quiet_thread(std::function<void()> body) {
  return std::thread([run = std::move(body)] {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
    run();
  });
}

}  // namespace unclone::net
