#include "net/filter/filter.h"

#include <netinet/in.h>
// The kernel's headers must follow the C library's.
#include <linux/if_ether.h>
#include <linux/netfilter.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/digest.h"
#include "base/process/user_namespace.h"
#include "base/text/text.h"
#include "net/filter/provoke_acks.h"
#include "net/filter/rules.h"
#include "net/name_space.h"
#include "net/relay.h"
#include "net/routing.h"

namespace unclone::net {
namespace {

/// Programs use an address for longer than they were told to.
constexpr std::chrono::seconds kGrace = 5min;
constexpr std::size_t kMostLessons = 512;
constexpr std::size_t kMostRemembered = 4096;

std::uint32_t stamp_of(const Policy& policy) {
  Digest digest;
  digest.add_field(policy.open ? "open" : "off");
  for (const Destinations* list : {&policy.allow, &policy.deny}) {
    digest.add_field(join(list->names, " "));
    for (const Range& range : list->ranges) digest.add_field(range.cidr());
  }
  return *parse_number<std::uint32_t>(digest.finish().substr(0, 8), 16);
}

std::vector<std::string> keys_of(const Ranges& addresses, bool v6) {
  std::vector<std::string> keys;
  for (const Range& address : addresses) {
    if (address.v6 == v6) keys.emplace_back(bytes_of(address.bytes).substr(0, address.size()));
  }
  return keys;
}

}  // namespace

Result<std::shared_ptr<Filter>> Filter::create(Fd name_space, HostNetwork& host,
                                               const Policy& policy) {
  Netfilter netfilter = TRY(Netfilter::in(name_space));
  std::shared_ptr<Filter> filter(new Filter(std::move(name_space), std::move(netfilter), host));
  TRY(filter->connect(policy));
  TRY(filter->load(link_skeleton(), policy, false));
  // A connection that was open at the capture must not be picked up in the middle. The setting
  // exists only once rules have made the kernel load its tracker.
  TRY(set_sysctl(filter->name_space_, "netfilter/nf_conntrack_tcp_loose", "0"));
  return filter;
}

Result<std::shared_ptr<Filter>> Filter::adopt(Fd name_space, HostNetwork& host) {
  const std::optional<WayOut> way_out = TRY(find_way_out(name_space));
  Netfilter netfilter = TRY(Netfilter::in(name_space));
  std::shared_ptr<Filter> filter(new Filter(std::move(name_space), std::move(netfilter), host));
  filter->way_out_ = way_out;
  return filter;
}

std::optional<WayOut> Filter::way_out() const {
  const std::scoped_lock lock(mutex_);
  return way_out_;
}

Result<void> Filter::apply(const Policy& policy) {
  if (const std::scoped_lock lock(mutex_); policy_ == policy) return {};
  TRY(connect(policy));
  {
    const std::scoped_lock lock(mutex_);
    if (!policy_) {
      const std::uint32_t stamp = stamp_of(policy);
      const bool same = TRY(netfilter_.has({NFPROTO_INET, "stamp"}, std::string(bytes_of(stamp))));
      TRY(load({}, policy, same));
      if (same) return {};
    } else {
      TRY(load({}, policy, policy.keeps_names_of(*policy_)));
      if (!open_) return {};
    }
  }
  // The rules are in force whether or not the guest is told.
  if (const auto flows = tracked_flows()) best_effort(provoke_acks(name_space_, *flows));
  return {};
}

Result<void> Filter::open() {
  const std::scoped_lock lock(mutex_);
  if (open_) return {};
  std::vector<std::string> protocols;
  for (const int protocol : {ETH_P_ARP, ETH_P_IP, ETH_P_IPV6}) {
    protocols.emplace_back(bytes_of(htons(static_cast<std::uint16_t>(protocol))));
  }
  TRY(netfilter_.add({NFPROTO_NETDEV, "passing"}, protocols));
  open_ = true;
  return {};
}

Result<void> Filter::refresh(const Surroundings& surroundings) {
  {
    const std::scoped_lock lock(mutex_);
    if (!policy_ || !policy_->needs_way_out()) return {};
    if (surroundings != surroundings_) {
      TRY(run_nft(name_space_, address_rules(*policy_, surroundings, way_out_)));
      surroundings_ = surroundings;
    }
  }
  return is_relayed() ? keep_relay() : Result<void>();
}

bool Filter::resolves(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  return policy_ && policy_->resolves({&name, 1});
}

Result<void> Filter::learn(Answer answer) {
  const std::scoped_lock lock(mutex_);
  if (!policy_ || !policy_->resolves(answer.names)) return fail(Fault::denied, "not allowed");
  if (answer.addresses.empty()) return {};
  const std::chrono::seconds lifetime = answer.lifetime + kGrace;
  if (!policy_->open) {
    TRY(netfilter_.add({NFPROTO_INET, "learned4"}, keys_of(answer.addresses, false), lifetime));
    TRY(netfilter_.add({NFPROTO_INET, "learned6"}, keys_of(answer.addresses, true), lifetime));
  }
  remember({std::move(answer), lifetime});
  return {};
}

bool Filter::is_relayed() const {
  return static_cast<bool>(lower_owner_of(name_space_.get()));
}

Result<void> Filter::keep_relay() {
  const std::scoped_lock turn(relay_mutex_);
  const Result<int> device = TRY(Routing::in(name_space_)).index_of(kInnerVethName);
  if (!device) {
    if (device.error().fault != Fault::not_found) return Failure(device.error());
    relay_.emplace(TRY(start_relay(name_space_, host_->confinement())));
  }
  const std::scoped_lock lock(mutex_);
  way_out_ = relayed_way_out();
  return {};
}

/// Without the lock, which the thread that serves every guest's DNS takes too.
Result<void> Filter::connect(const Policy& policy) {
  if (!policy.needs_way_out()) return {};
  if (is_relayed()) return keep_relay();
  if (!way_out()) {
    const auto is_remembered = [&](const WayOut& way) { return host_->remembers(way); };
    const WayOut made = TRY(make_way_out(name_space_, host_->name_space(), is_remembered));
    const std::scoped_lock lock(mutex_);
    way_out_ = made;
  }
  return host_->serve(*way_out());
}

Result<void> Filter::load(std::string commands, const Policy& policy, bool keep_learned) {
  Surroundings surroundings;
  if (policy.needs_way_out()) surroundings = TRY(host_->surroundings());
  commands += address_rules(policy, surroundings, way_out_) + stamp_rules(stamp_of(policy));
  if (!keep_learned) commands += name_rules(learned_under(policy));
  TRY(run_nft(name_space_, commands));
  policy_ = policy;
  surroundings_ = std::move(surroundings);
  return {};
}

Result<std::vector<Flow>> Filter::tracked_flows() const {
  const std::scoped_lock lock(mutex_);
  return netfilter_.tcp_flows();
}

std::map<Range, std::chrono::seconds> Filter::learned_under(const Policy& policy) const {
  std::map<Range, std::chrono::seconds> learned;
  for (const Lesson& lesson : lessons_) {
    if (policy.open || !policy.resolves(lesson.answer.names)) continue;
    const auto left = std::chrono::duration_cast<std::chrono::seconds>(lesson.end.left());
    for (const Range& address : lesson.answer.addresses) {
      learned[address] = std::max(learned[address], left);
    }
  }
  return learned;
}

void Filter::remember(Lesson lesson) {
  std::erase_if(lessons_, [&](const Lesson& old) {
    return old.answer.names == lesson.answer.names &&
           old.answer.addresses == lesson.answer.addresses;
  });
  lessons_.push_back(std::move(lesson));
  std::size_t addresses = 0;
  for (const Lesson& one : lessons_) addresses += one.answer.addresses.size();
  while (lessons_.size() > kMostLessons || addresses > kMostRemembered) {
    addresses -= lessons_.front().answer.addresses.size();
    lessons_.pop_front();
  }
}

}  // namespace unclone::net
