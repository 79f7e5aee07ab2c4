// One request to Firecracker's API, and its reply. Firecracker is as hostile as its guest can make
// it, so the reply is bounded.
#pragma once

#include "base/deadline.h"
#include "base/io/fd.h"
#include "vmm/firecracker/requests.h"

namespace unclone::vmm::firecracker {

inline constexpr Milliseconds kPatience = 60s;

/// Each has a connection of its own, so a late reply is never taken for that of the next.
class Exchange {
 public:
  static Result<Exchange> begin(Fd connection, const Request& request);

  /// Readable once the reply begins.
  const Fd& connection() const { return connection_; }
  /// The reply's body. A refusal is an error with Firecracker's reason.
  Result<std::string> finish(Deadline deadline = kPatience) const;

 private:
  Exchange(Fd connection, std::string name)
      : connection_(std::move(connection)), name_(std::move(name)) {}

  Fd connection_;
  std::string name_;
};

/// The string `name` in a JSON object, or an empty one.
std::string text_in(std::string_view body, const char* name);

}  // namespace unclone::vmm::firecracker
