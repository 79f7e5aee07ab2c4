#include "jail/entry.h"

#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace unclone::jail {
namespace {

constexpr rlim_t kMostDescriptors = 4096;

void empty_bounding_set() {
  for (int capability = 0; ::prctl(PR_CAPBSET_DROP, capability) == 0;) ++capability;
}

/// libc's wrappers would change the IDs of all the threads of the parent too.
bool set_all_ids(std::uint32_t id) {
  return ::syscall(SYS_setgroups, 0, nullptr) == 0 && ::syscall(SYS_setresgid, id, id, id) == 0 &&
         ::syscall(SYS_setresuid, id, id, id) == 0;
}

bool drop_capabilities() {
  empty_bounding_set();
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  const std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
  return ::syscall(SYS_capset, &header, none.data()) == 0;
}

}  // namespace

const char* cap_resource(int resource, rlim_t most) {
  rlimit limit{};
  if (::getrlimit(resource, &limit) != 0) return "set limits";
  limit.rlim_cur = limit.rlim_max = std::min(limit.rlim_max, most);
  return ::setrlimit(resource, &limit) == 0 ? nullptr : "set limits";
}

const char* move_in(const Root& root) {
  constexpr std::string_view kHostName = "cell";
  // Only now, so that the cgroups that it has joined are all that it sees.
  if (::unshare(CLONE_NEWCGROUP) != 0 || ::sethostname(kHostName.data(), kHostName.size()) != 0) {
    return "set up the namespaces";
  }
  return root.enter();
}

const char* become_user(std::uint32_t id) {
  empty_bounding_set();  // A user could not.
  return set_all_ids(id) ? nullptr : "change the user";
}

const char* become_root_inside(int users) {
  const bool done =
      ::setns(users, CLONE_NEWUSER) == 0 && ::unshare(CLONE_NEWNS) == 0 && set_all_ids(0);
  return done ? nullptr : "enter a user namespace";
}

const char* give_up_powers(const Needs& needs, std::span<sock_filter> own_filter) {
  const std::array<std::pair<int, rlim_t>, 4> limits = {{{RLIMIT_FSIZE, needs.limits.file_size},
                                                         {RLIMIT_CORE, 0},
                                                         {RLIMIT_AS, needs.limits.address_space},
                                                         {RLIMIT_NOFILE, kMostDescriptors}}};
  for (const auto& [resource, most] : limits) {
    if (const char* failed = cap_resource(resource, most)) return failed;
  }
  if ((needs.freedom != Freedom::root_inside && !drop_capabilities()) ||
      ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) {
    return "drop the capabilities";
  }
  const sock_fprog program{static_cast<unsigned short>(own_filter.size()), own_filter.data()};
  if (!own_filter.empty() && ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) {
    return "install a filter";
  }
  return nullptr;
}

}  // namespace unclone::jail
