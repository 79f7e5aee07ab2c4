// Holds a confined program at one ioctl, so that we can act at that very point of its start-up.
// Once the gate is dropped, the ioctl fails in that program for good.
#pragma once

#include <linux/filter.h>

#include <cstdint>
#include <vector>

#include "base/io/fd.h"

namespace unclone::jail {

class Gate {
 public:
  /// A call that waits at the gate.
  struct Call {
    std::uint64_t id = 0;
    /// The ioctl's argument, which the program chose.
    std::uint64_t argument = 0;
  };

  static Result<Gate> at_ioctl(std::uint32_t request);

  /// For the child, before it executes the program. It makes system calls and nothing else.
  bool install() const;
  /// For the parent, once the child has started.
  Result<void> take_charge();

  /// Readable when a call waits.
  const Fd& arrivals() const { return listener_; }
  Result<Call> next() const;
  Result<void> let_pass(const Call& call) const;

 private:
  Gate() = default;

  std::vector<sock_filter> filter_;
  /// The child sends the listener from one end to the other.
  Fd childs_end_;
  Fd our_end_;
  Fd listener_;
};

}  // namespace unclone::jail
