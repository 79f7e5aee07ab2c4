// The name server that guests see. It forwards the questions that a link's policy allows.
#pragma once

#include <memory>

#include "net/filter/filter.h"

namespace unclone::net {

/// One thread for all links. Its questions leave from the host's namespace.
class NameServer {
 public:
  /// A link's sockets. They are answered from `start` until this is dropped.
  class Post {
   public:
    Post() = default;
    Post(const Post&) = delete;
    Post& operator=(const Post&) = delete;
    virtual ~Post() = default;

    virtual void start() = 0;
  };

  /// `host` must outlive this, and this its posts.
  NameServer(const Fd& host, Path resolv_conf);
  NameServer(const NameServer&) = delete;
  NameServer& operator=(const NameServer&) = delete;
  ~NameServer();

  Result<std::unique_ptr<Post>> listen(const std::shared_ptr<Filter>& filter);

  struct Shared;

 private:
  std::unique_ptr<Shared> shared_;
};

}  // namespace unclone::net
