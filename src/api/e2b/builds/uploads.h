// The tars that a tenant's SDK has sent for COPY steps, by the hash that it gave them. The host
// never looks inside one, so a wrong hash can mislead only that tenant's own builds.
#pragma once

#include "config/settings.h"
#include "http/message.h"
#include "service/capacity/disk_space.h"

namespace unclone::api::builder {

class Uploads {
 public:
  static constexpr std::size_t kMostFiles = 10'000;
  /// Both count from an upload's last use. Until the first has passed it may be a queued build's,
  /// and does not give way to a new one.
  static constexpr std::chrono::hours kShortestKept{1};
  static constexpr std::chrono::hours kLongestKept{24};

  Uploads(const config::Settings& host, const std::string& tenant);

  /// Counts as a use.
  bool has(const std::string& hash) const;
  Result<Fd> open(const std::string& hash) const;
  /// The tenant's uploads may hold max_image_size together. This one is kept only if it is whole.
  Result<std::shared_ptr<http::Sink>> receive(const std::string& hash, std::uint64_t size,
                                              service::DiskSpace& disk) const;

  /// Removes the old ones of every tenant.
  static Result<void> expire(const config::Settings& host);

 private:
  Result<void> make_room(std::uint64_t size) const;

  Path folder_;
  std::uint64_t largest_;
};

}  // namespace unclone::api::builder
