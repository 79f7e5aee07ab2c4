// One link's packet filter: its policy, and what its guest has learned from DNS.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "base/deadline.h"
#include "jail/cell.h"
#include "net/dns/message.h"
#include "net/filter/netfilter.h"
#include "net/filter/policy.h"
#include "net/filter/refusal_log.h"
#include "net/filter/refusals.h"
#include "net/filter/rules.h"
#include "net/host_network.h"
#include "net/plumbing.h"

namespace unclone::net {

/// Any thread may use it.
class Filter {
 public:
  /// For a namespace that has its TAP and nothing else. It is closed.
  static Result<std::shared_ptr<Filter>> create(Fd name_space, HostNetwork& host,
                                                const Policy& policy);
  /// Leaves the rules that it finds in force until `apply`.
  static Result<std::shared_ptr<Filter>> adopt(Fd name_space, HostNetwork& host);

  const Fd& name_space() const { return name_space_; }
  std::optional<WayOut> way_out() const;

  /// Costs nothing if the policy is the one in force.
  Result<void> apply(const Policy& policy);
  Result<void> open();
  /// Follows a change of the host's addresses, and replaces a relay that has died.
  Result<void> refresh(const Surroundings& surroundings);

  /// Closed if the kernel has no such log.
  const Fd& refusal_log() const { return log_; }
  Refusals& refusals() { return refusals_; }

  bool resolves(const std::string& name) const;
  /// It completes "... is refused: ".
  std::string_view why_unresolved(const std::string& name) const;
  bool has_hosts_proxy() const;
  /// Lets the guest connect to the answer's addresses. Fails with Fault::denied if it may not.
  Result<void> learn(Answer answer);

  // For the egress proxy.
  /// Why a connection may not ask that address for `host`, which is a name, an address or empty.
  /// With `by_lessons`, one that only a name can justify needs an answer that is remembered.
  std::optional<Reason> why_refused(const Range& address, std::uint16_t port,
                                    const std::string& host, bool by_lessons) const;
  /// Whether only a name can allow a connection to it.
  bool needs_name(const Range& address, std::uint16_t port) const;
  /// The names that have led the guest to the address, latest first.
  std::vector<std::string> names_of(const Range& address) const;
  /// Those that the guest has been told for the name, IPv4 first.
  Ranges addresses_of(const std::string& name) const;
  bool intercepts(const std::string& host, std::uint16_t port) const;
  bool intercepts_on(std::uint16_t port) const;
  Surroundings surroundings() const;

 private:
  struct Lesson {
    Answer answer;
    Deadline end;
  };

  Filter(Fd name_space, Netfilter netfilter, HostNetwork& host)
      : name_space_(std::move(name_space)),
        netfilter_(std::move(netfilter)),
        log_(open_refusal_log(name_space_).value_or(Fd())),
        host_(&host) {}

  bool is_relayed() const;
  Result<void> connect(const Policy& policy);
  Result<void> keep_relay();
  Result<void> load(std::string commands, const Policy& policy, bool keep_learned);
  Result<std::vector<Flow>> tracked_flows() const;
  Learned learned_under(const Policy& policy) const;
  RangesByPort stale_under(const Policy& policy) const;
  void remember(Lesson lesson);

  const Fd name_space_;
  const Netfilter netfilter_;
  const Fd log_;
  HostNetwork* host_;
  Refusals refusals_;

  std::mutex relay_mutex_;
  /// Empty too if an earlier process started it.
  std::optional<jail::Cell> relay_;

  mutable std::mutex mutex_;
  std::optional<WayOut> way_out_;
  std::optional<Policy> policy_;
  Surroundings surroundings_;
  RangesByPort stale_;
  bool open_ = false;
  /// The latest answers, oldest first. They tell which addresses a new policy still allows.
  std::deque<Lesson> lessons_;
};

}  // namespace unclone::net
