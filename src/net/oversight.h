// What a sandbox's owner adds to its link beside the egress rules.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "intercept/authority.h"
#include "intercept/credential.h"
#include "net/proxy/upstream_proxy.h"

namespace unclone::net {

/// Its functions may block, and are called on any thread, even after the link has gone.
struct Oversight {
  /// Hears of refused connections and requests.
  std::function<void(const std::string&)> on_refusal;
  std::optional<UpstreamProxy> proxy;

  /// The hosts of its credentials, each with a port. The rest is needed only if there are any.
  std::vector<std::string> endpoints;
  std::shared_ptr<const intercept::Authority> authority;
  /// As of now. While they have not changed, it returns the same pointer.
  std::function<Result<std::shared_ptr<const intercept::Credentials>>()> credentials;
  /// Counts a use of each of these IDs, or refuses them all.
  std::function<Result<void>(std::span<const std::string>)> spend;
};

}  // namespace unclone::net
