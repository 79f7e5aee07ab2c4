// The threads that build links before they are needed, and take them apart afterwards. Both wait
// for the kernel for longer than a restore can.
#pragma once

#include <array>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "net/dns/name_server.h"
#include "net/filter/filter.h"
#include "net/proxy/egress_proxy.h"

namespace unclone::net {

/// All that a link holds.
struct LinkParts {
  std::shared_ptr<Filter> filter;
  Fd tap;
  std::unique_ptr<NameServer::Post> post;
  std::unique_ptr<EgressProxy::Post> proxy;
};

/// Any thread may use it.
class LinkPool {
 public:
  using Build = std::function<Result<LinkParts>(const Policy&)>;

  explicit LinkPool(Build build) : build_(std::move(build)) {}
  LinkPool(const LinkPool&) = delete;
  LinkPool& operator=(const LinkPool&) = delete;
  ~LinkPool() { close(); }

  /// A spare or a new one, with that policy. More like it are then prepared.
  Result<LinkParts> take(const Policy& policy);
  void discard(LinkParts parts);

  /// Returns once all spares, and all that was discarded, are dropped.
  void close();

 private:
  struct Stock {
    Policy policy;
    std::vector<LinkParts> spares;
    bool wanted = false;
    Clock::time_point expiry;
  };

  void wake();
  void keep_stock();
  void tear_down();
  void restock(Stock& stock, std::unique_lock<std::mutex>& lock);

  const Build build_;

  std::mutex mutex_;
  std::condition_variable changed_;
  /// Without a way out and with one: the first kind must not be given the second's.
  std::array<Stock, 2> stocks_;
  std::vector<LinkParts> discarded_;
  bool closing_ = false;
  std::thread builder_;
  std::thread remover_;
};

}  // namespace unclone::net
