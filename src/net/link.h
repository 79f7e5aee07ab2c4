// One VM's network: a namespace of its own with a TAP in it, and the way out.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/io/fd.h"
#include "jail/settings.h"
#include "net/egress.h"
#include "net/oversight.h"
#include "net/settings.h"

namespace unclone::net {

/// The namespace has no name. It ends, with all that is in it, once this is dropped and the VMM is
/// gone, so a crash leaks nothing. One thread at a time may use a link.
class Link {
 public:
  Link() = default;
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  virtual ~Link() = default;

  virtual const Fd& name_space() const = 0;
  /// Opened with IFF_TAP, IFF_NO_PI and IFF_VNET_HDR. Closed in a link that was adopted.
  virtual const Fd& tap() const = 0;
  /// Closes that descriptor and leaves the TAP in the namespace, for `user` to open by its name.
  virtual Result<void> hand_over_tap(uid_t user) = 0;

  /// Until the first call no packet leaves, whatever the guest sends. A later one replaces the
  /// rules in one step, and ends the connections that they no longer allow.
  virtual Result<void> open(const Egress& egress, std::shared_ptr<const Oversight> oversight) = 0;
  Result<void> open(const Egress& egress) { return open(egress, std::make_shared<Oversight>()); }
};

/// The links of one process. Any thread may use it.
class Links {
 public:
  explicit Links(Settings settings, const jail::Settings& confinement = {});
  Links(const Links&) = delete;
  Links& operator=(const Links&) = delete;
  ~Links();

  /// Why this process cannot have the host route for links, if it never can. Each link is then in a
  /// user namespace, with a relay. A passing shortage is no reason: it must fail a `take`.
  static std::optional<std::string> why_relayed();
  /// Why it cannot make links in that way either. Found once.
  static const std::optional<std::string>& obstacle();

  /// Refuses a rule that this host would not honour.
  Result<void> check(const Egress& egress) const;

  /// Refuses a sandbox's own proxy that sandboxes may not reach.
  Result<void> check(const UpstreamProxy& proxy) const;

  /// One that was prepared ahead, if there is one. It is prepared for `likely`, but still closed.
  Result<std::unique_ptr<Link>> take(const Egress& likely);

  /// Takes over the namespace of a VM that an earlier process left running. It must be opened.
  Result<std::unique_ptr<Link>> adopt(Fd name_space);

  /// Removes what links share on the host, once no process has one, and what those that are
  /// gone have left there.
  Result<void> sweep();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace unclone::net
