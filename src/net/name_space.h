// Network namespaces without names, and work inside them.
#pragma once

#include <functional>
#include <string_view>
#include <thread>

#include "base/io/fd.h"

namespace unclone::net {

/// The calling thread's.
Result<Fd> current_name_space();
/// Only root can.
Result<Fd> make_name_space();
bool same_name_space(const Fd& one, const Fd& other);

/// Keeps the calling thread in a namespace until it is dropped. A socket, a thread or a child
/// that is made meanwhile stays there. Only root can come back.
class Visit {
 public:
  static Result<Visit> to(const Fd& name_space);
  Visit(Visit&&) noexcept = default;
  Visit& operator=(Visit&&) = delete;
  ~Visit();

 private:
  explicit Visit(Fd home) : home_(std::move(home)) {}

  Fd home_;
};

// These need no root, in a namespace that was made without it.

/// `purpose` completes "cannot ...".
Result<Fd> open_socket(const Fd& name_space, int family, int type, int protocol,
                       std::string_view purpose);
Result<Fd> open_inside(const Fd& name_space, const Path& path, int flags);
/// `name` is a path below /proc/sys/net.
Result<void> set_sysctl(const Fd& name_space, std::string_view name, std::string_view value);
bool sysctl_is_on(const Fd& name_space, std::string_view name);

bool kernel_has_ipv6();

/// A thread that takes no signals.
std::thread quiet_thread(std::function<void()> body);

}  // namespace unclone::net
