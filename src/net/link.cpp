#include "net/link.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <system_error>

#include "base/process/user_namespace.h"
#include "net/link_pool.h"
#include "net/name_space.h"
#include "net/proxy/route.h"

namespace unclone::net {
namespace {

/// A setting that does not parse opens nothing.
Ranges parse_reachable(const Settings& settings) {
  Ranges ranges;
  for (const std::string& text : settings.reachable) {
    if (const auto cidr = parse_range(text)) ranges.push_back(*Range::parse(*cidr));
  }
  return outermost(std::move(ranges));
}

Result<Policy> policy_of(const Egress& egress, bool has_hosts_proxy) {
  Policy policy = TRY(Policy::of(egress));
  policy.has_hosts_proxy = has_hosts_proxy;
  return policy;
}

class WiredLink final : public Link {
 public:
  WiredLink(LinkParts parts, std::shared_ptr<LinkPool> pool, bool has_hosts_proxy)
      : parts_(std::move(parts)), pool_(std::move(pool)), has_hosts_proxy_(has_hosts_proxy) {}
  ~WiredLink() override {
    parts_.proxy.reset();  // No request may go out for a sandbox that has gone.
    pool_->discard(std::move(parts_));
  }

  const Fd& name_space() const override { return parts_.filter->name_space(); }
  const Fd& tap() const override { return parts_.tap; }
  Result<void> hand_over_tap(uid_t user) override { return hand_over(std::move(parts_.tap), user); }

  Result<void> open(const Egress& egress, std::shared_ptr<const Oversight> oversight) override {
    Policy policy = TRY(policy_of(egress, has_hosts_proxy_));
    policy.intercepted = TRY(Destinations::parse(oversight->endpoints));
    policy.has_own_proxy = oversight->proxy.has_value();
    TRY(parts_.proxy->prepare(std::move(oversight), policy.inspects()));
    TRY(parts_.filter->apply(policy));
    parts_.proxy->review();
    TRY(parts_.filter->open());
    parts_.post->start();
    return {};
  }

 private:
  LinkParts parts_;
  std::shared_ptr<LinkPool> pool_;
  bool has_hosts_proxy_;
};

Result<void> try_rights_in(const Fd& name_space) {
  TRY(open_inside(name_space, "/dev/net/tun", O_RDWR));
  TRY(set_sysctl(name_space, "ipv4/ip_forward", "1"));
  TRY(TRY(Netfilter::in(name_space)).generation());
  return {};
}

/// Tries each right that a routed link needs, on a thread that may be left in the new namespace.
Result<void> try_rights() {
  const Fd host = TRY(current_name_space());
  if (::setns(host.get(), CLONE_NEWNET) != 0) return fail_errno("manage the host's network");
  if (::unshare(CLONE_NEWNET) != 0) return fail_errno("make a network namespace");
  return try_rights_in(TRY(current_name_space()));
}

bool links_are_relayed() {
  static const bool kAnswer = Links::why_relayed().has_value();
  return kAnswer;
}

/// Whether the cause is a lack of rights, or of support in the kernel.
bool is_lasting(const Error& error) {
  if (error.fault == Fault::denied || error.fault == Fault::not_found) return true;
  // These have no fault of their own.
  constexpr std::array kUnsupported{ENOSYS,     EINVAL,       ENODEV,         ENXIO,
                                    EOPNOTSUPP, EAFNOSUPPORT, EPROTONOSUPPORT};
  return std::ranges::count(kUnsupported, error.error_number) != 0;
}

}  // namespace

/// Lives until the last link is dropped.
struct Links::State {
  State(Settings given, const jail::Settings& confinement)
      : settings(std::move(given)),
        host(current_name_space().value_or(Fd()), parse_reachable(settings), settings.rate,
             confinement),
        name_server(std::in_place, host.name_space(), settings.resolv_conf),
        proxy(std::in_place, host.name_space(), settings) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    pool.close();
    proxy.reset();
    name_server.reset();
    host.leave();
  }

  Result<LinkParts> build(const Policy& policy) {
    Fd name_space = TRY(links_are_relayed() ? make_network_without_root() : make_name_space());
    Fd tap = TRY(make_tap(name_space));
    return finish(TRY(Filter::create(std::move(name_space), host, policy)), std::move(tap));
  }

  Result<LinkParts> finish(std::shared_ptr<Filter> filter, Fd tap) {
    auto post = TRY(name_server->listen(filter));
    auto proxy_post = TRY(proxy->attend(filter));
    const std::scoped_lock lock(mutex);
    std::erase_if(filters, [](const auto& one) { return one.expired(); });
    filters.push_back(filter);
    return LinkParts{std::move(filter), std::move(tap), std::move(post), std::move(proxy_post)};
  }

  std::vector<std::weak_ptr<Filter>> all_filters() {
    const std::scoped_lock lock(mutex);
    return filters;
  }

  const Settings settings;
  HostNetwork host;
  std::optional<NameServer> name_server;
  std::optional<EgressProxy> proxy;
  std::mutex mutex;
  std::vector<std::weak_ptr<Filter>> filters;
  LinkPool pool{[this](const Policy& policy) { return build(policy); }};
};

Links::Links(Settings settings, const jail::Settings& confinement)
    : state_(std::make_shared<State>(std::move(settings), confinement)) {}

Links::~Links() = default;

std::optional<std::string> Links::why_relayed() {
  if (::geteuid() != 0) return "it does not run as root";
  Result<void> tried;
  quiet_thread([&] { tried = try_rights(); }).join();
  if (tried || !is_lasting(tried.error())) return std::nullopt;
  return "it " + tried.error().message;
}

const std::optional<std::string>& Links::obstacle() {
  static const auto kObstacle = []() -> std::optional<std::string> {
    if (!links_are_relayed()) return std::nullopt;
    const Result<void> tried = make_network_without_root().and_then(try_rights_in);
    if (tried || !is_lasting(tried.error())) return std::nullopt;
    return fmt::format("{}, and it {}", why_relayed().value_or(""), tried.error().message);
  }();
  return kObstacle;
}

Result<void> Links::check(const Egress& egress) const {
  const Policy policy = TRY(Policy::of(egress));
  if (policy.allow.ranges.empty()) return {};
  return TRY(state_->host.surroundings()).check(policy);
}

Result<void> Links::check(const UpstreamProxy& proxy) const {
  return without_value(locate_own_proxy(proxy, state_->settings, TRY(state_->host.surroundings())));
}

Result<std::unique_ptr<Link>> Links::take(const Egress& likely) {
  LinkParts parts =
      TRY(state_->pool.take(TRY(policy_of(likely, state_->settings.proxy.has_value()))));
  return std::make_unique<WiredLink>(std::move(parts),
                                     std::shared_ptr<LinkPool>(state_, &state_->pool),
                                     state_->settings.proxy.has_value());
}

Result<std::unique_ptr<Link>> Links::adopt(Fd name_space) {
  LinkParts parts =
      TRY(state_->finish(TRY(Filter::adopt(std::move(name_space), state_->host)), Fd()));
  return std::make_unique<WiredLink>(std::move(parts),
                                     std::shared_ptr<LinkPool>(state_, &state_->pool),
                                     state_->settings.proxy.has_value());
}

Result<void> Links::sweep() {
  // Neither waits for the other to succeed, as each is the other's second line of defence.
  Result<void> outcome = links_are_relayed() ? Result<void>() : state_->host.sweep();
  const auto filters = state_->all_filters();
  if (std::ranges::all_of(filters, &std::weak_ptr<Filter>::expired)) return outcome;
  const Surroundings surroundings = TRY(state_->host.surroundings());
  for (const auto& one : filters) {
    const auto filter = one.lock();
    if (!filter) continue;
    if (auto refreshed = filter->refresh(surroundings); !refreshed) outcome = std::move(refreshed);
  }
  return outcome;
}

}  // namespace unclone::net
