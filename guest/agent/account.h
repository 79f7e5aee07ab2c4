// A user of the guest, from its own /etc/passwd and /etc/group.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/result.h"

namespace unclone::agent {

struct Account {
  /// "USER" or "USER:GROUP", each by name or number. An empty name is the image's user.
  static Result<Account> find(std::string_view name);

  /// A relative path starts in the image's directory, or else in its home, which "~" names too.
  Path locate(const std::string& path) const;

  std::string name;
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
  std::string home;
  std::string shell;
};

// These give the number if it has no name.
std::string user_name(uid_t uid);
std::string group_name(gid_t gid);

/// While this lives, the agent has the account's rights over files, and no others. If it is
/// `privileged` it keeps root's, and only makes files as the account's.
class ActingAs {
 public:
  explicit ActingAs(const Account& account, bool privileged = false);
  ActingAs(const ActingAs&) = delete;
  ActingAs& operator=(const ActingAs&) = delete;
  ~ActingAs();
};

}  // namespace unclone::agent
