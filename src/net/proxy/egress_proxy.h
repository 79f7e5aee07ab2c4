// The egress proxy: it takes the connections that links' rules divert, and gives each a thread.
//
// It connects from the host's namespace. While no process runs it, the rules still divert, and so
// those connections are refused.
#pragma once

#include <memory>

#include "net/filter/filter.h"
#include "net/oversight.h"
#include "net/settings.h"

namespace unclone::net {

class EgressProxy {
 public:
  struct Shared;
  struct Entrance;

  /// One link's part, which also reads the link's log of refusals. Dropping it cuts its
  /// connections.
  class Post {
   public:
    explicit Post(std::shared_ptr<Entrance> entrance) : entrance_(std::move(entrance)) {}
    Post(const Post&) = delete;
    Post& operator=(const Post&) = delete;
    ~Post();

    /// Before the rules change. `listens` is whether they will divert anything.
    Result<void> prepare(std::shared_ptr<const Oversight> oversight, bool listens);
    /// After they have: cuts the connections that they no longer allow.
    void review();

   private:
    std::shared_ptr<Entrance> entrance_;
  };

  /// `host` must outlive this, and this its posts.
  EgressProxy(const Fd& host, Settings settings);
  EgressProxy(const EgressProxy&) = delete;
  EgressProxy& operator=(const EgressProxy&) = delete;
  ~EgressProxy();

  Result<std::unique_ptr<Post>> attend(std::shared_ptr<Filter> filter);

 private:
  std::unique_ptr<Shared> shared_;
};

}  // namespace unclone::net
