// Lets only a few jobs run at once, and shares those turns among tenants.
#pragma once

#include <condition_variable>
#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "base/deadline.h"
#include "base/result.h"

namespace unclone::service {

/// The next turn goes to the tenant that has the fewest. One that has none need not wait for the
/// others' jobs to end, so up to twice the width may run. And for a second after another has come,
/// a tenant gets one turn less than the width, which leaves a core free. Any thread may use it.
class FairGate {
 public:
  /// It ends when it is dropped, which must be before the gate is.
  using Turn = std::shared_ptr<void>;

  /// Of one tenant's jobs, waiting or not.
  static constexpr std::size_t kMostUnderWay = 4096;

  /// A job counts for `longest_turn` at most, so one that stalls keeps no other waiting.
  FairGate(std::size_t width, Milliseconds longest_turn)
      : width_(width), longest_turn_(longest_turn) {}

  std::size_t width() const { return width_; }
  /// Of all tenants.
  std::size_t waiting() const;

  /// Waits for a turn. Fails at once, with Fault::busy, past kMostUnderWay.
  Result<Turn> enter(const std::string& tenant);

 private:
  struct Waiter {
    std::uint64_t number = 0;
    std::condition_variable called;
  };
  struct Share {
    std::size_t under_way = 0;
    std::size_t counted = 0;
    std::list<Waiter*> waiting;
  };
  struct Counted {
    std::uint64_t number = 0;
    Share* share = nullptr;
    Deadline until;
  };

  Waiter* next_in_line() const;
  void call_next() const;
  bool has_room(const std::string& tenant, const Share& share) const;
  void wait_for_turn(const std::string& tenant, const Share& share, Waiter& waiter,
                     std::unique_lock<std::mutex>& lock);
  void leave(const std::string& tenant, std::uint64_t number);

  const std::size_t width_;
  const Milliseconds longest_turn_;
  mutable std::mutex mutex_;
  std::uint64_t arrivals_ = 0;
  /// Who came last, and until when they and all the others count as having company.
  std::string latest_;
  Deadline latest_has_company_ = 0s;
  Deadline others_have_company_ = 0s;
  std::map<std::string, Share> shares_;
  /// Oldest first.
  std::list<Counted> counted_;
};

}  // namespace unclone::service
