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

  bool resolves(const std::string& name) const;
  /// Lets the guest connect to the answer's addresses. Fails with Fault::denied if it may not.
  Result<void> learn(Answer answer);

 private:
  struct Lesson {
    Answer answer;
    Deadline end;
  };

  Filter(Fd name_space, Netfilter netfilter, HostNetwork& host)
      : name_space_(std::move(name_space)), netfilter_(std::move(netfilter)), host_(&host) {}

  bool is_relayed() const;
  Result<void> connect(const Policy& policy);
  Result<void> keep_relay();
  Result<void> load(std::string commands, const Policy& policy, bool keep_learned);
  Result<std::vector<Flow>> tracked_flows() const;
  std::map<Range, std::chrono::seconds> learned_under(const Policy& policy) const;
  void remember(Lesson lesson);

  const Fd name_space_;
  const Netfilter netfilter_;
  HostNetwork* host_;

  std::mutex relay_mutex_;
  /// Empty too if an earlier process started it.
  std::optional<jail::Cell> relay_;

  mutable std::mutex mutex_;
  std::optional<WayOut> way_out_;
  std::optional<Policy> policy_;
  Surroundings surroundings_;
  bool open_ = false;
  /// The latest answers, oldest first. They tell which addresses a new policy still allows.
  std::deque<Lesson> lessons_;
};

}  // namespace unclone::net
