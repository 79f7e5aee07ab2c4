// The addresses of names, for the host's own use.
#pragma once

#include <map>
#include <mutex>

#include "base/deadline.h"
#include "base/result.h"
#include "net/range.h"

namespace unclone::net {

inline constexpr std::uint16_t kDnsPort = 53;
inline constexpr auto kServerPatience = 2s;

/// Read for each question, as a laptop's or a VPN's servers change. A link-local one has its zone.
std::vector<std::string> name_servers_in(const Path& resolv_conf);

/// From the servers that guests' questions go to. It blocks, and is empty after a failure.
Ranges look_up(const Path& resolv_conf, const std::string& name, bool v6);

/// The address that a guest is told for a name which only the host's proxy can resolve.
Range stand_in_for(const std::string& name);

/// Where the hosts of credentials have been seen. A name server may give each asker another part of
/// a host's addresses, and a fork goes on with what its parent was told. Any thread may use it.
class Sightings {
 public:
  void note(const std::string& name, const Range& address);
  bool has(const std::string& name, const Range& address);

 private:
  std::mutex mutex_;
  std::map<std::pair<std::string, Range>, Deadline> seen_;
};

}  // namespace unclone::net
