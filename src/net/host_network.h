// What all links share in the host's namespace, with those of other processes too.
#pragma once

#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "base/deadline.h"
#include "jail/settings.h"
#include "net/filter/netfilter.h"
#include "net/filter/policy.h"
#include "net/plumbing.h"
#include "net/routing.h"

namespace unclone::net {

/// Any thread may use it.
class HostNetwork {
 public:
  HostNetwork(Fd name_space, Ranges reachable, std::uint64_t rate = 0,
              jail::Settings confinement = {})
      : name_space_(std::move(name_space)),
        reachable_(std::move(reachable)),
        rate_(rate),
        confinement_(std::move(confinement)) {}

  const Fd& name_space() const { return name_space_; }
  /// For relays.
  const jail::Settings& confinement() const { return confinement_; }
  Result<Surroundings> surroundings() const;
  /// The same for a new link. Listing the addresses of thousands of veths takes longer than making
  /// one, so on such a host this is up to a second old. The next sweep brings the link up to date.
  Result<Surroundings> recent_surroundings();

  /// Makes the host forward for links. The veth must exist already: it is what keeps another
  /// process's sweep away.
  Result<void> serve(const WayOut& way_out);

  /// Whether connections are still counted against a veth of that number.
  bool remembers(const WayOut& way_out);

  /// Mends the rules while any process has a veth, and removes them once none has. Forgets the
  /// connections of veths that have gone.
  Result<void> sweep();

  /// Sweeps after this process's last link, for a process that will have no later chance.
  void leave();

 private:
  Surroundings surroundings_of(std::span<const Assigned> addresses) const;
  Result<std::set<std::string>> veths() const;
  Result<const Netfilter*> netfilter();
  Result<void> install(bool look_at_docker);
  Result<void> sweep_rules();
  Result<std::set<std::string>> departed_veths();
  Result<void> forget_departed();

  const Fd name_space_;
  const Ranges reachable_;
  const std::uint64_t rate_;
  const jail::Settings confinement_;

  std::mutex recent_mutex_;
  Surroundings recent_;
  Deadline recent_until_ = 0s;

  std::mutex mutex_;
  std::optional<Netfilter> netfilter_;
  /// The generation at which the rules were last right, and our table as it is listed then.
  std::optional<std::uint32_t> checked_;
  std::string listing_;
  /// The names of the veths that this process has used. There are only so many.
  std::set<std::string> served_;
  /// Veths that may have left connections. The table names them too, unless it has been replaced.
  std::set<std::string> watched_;
};

}  // namespace unclone::net
