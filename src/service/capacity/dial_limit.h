// Bounds the dials that are under way. Each blocks one of the server's 2,048 handlers for as long
// as a guest likes, up to a minute, and other calls need the rest.
#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "base/result.h"

namespace unclone::service {

class DialLimit {
 public:
  static constexpr std::size_t kMost = 1024;
  static constexpr std::size_t kMostOfATenant = 256;

  /// The permit is free again once it is dropped.
  Result<std::shared_ptr<void>> take(const std::string& tenant) {
    const std::scoped_lock lock(mutex_);
    // A public port's visitors see these, so they name no tenant.
    if (taken_.count(tenant) == kMostOfATenant) return too_many("its tenant's", kMostOfATenant);
    if (taken_.size() == kMost) return too_many("the host's", kMost);
    return std::shared_ptr<void>(this, [this, permit = taken_.insert(tenant)](void* /*self*/) {
      const std::scoped_lock again(mutex_);
      taken_.erase(permit);
    });
  }

 private:
  static Failure too_many(std::string_view whose, std::size_t most) {
    return fail(Fault::busy, "{} connections wait for {} sandboxes to accept, which is the limit",
                most, whose);
  }

  std::mutex mutex_;
  std::multiset<std::string> taken_;
};

}  // namespace unclone::service
