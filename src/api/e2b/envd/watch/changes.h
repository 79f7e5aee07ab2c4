// The changes in a folder, as E2B's events.
#pragma once

#include <atomic>

#include "api/e2b/envd/call.h"

namespace unclone::api::envd {

struct EventForm {
  /// What comes first, once the watch is in place.
  std::string opening;
  std::string (*text_of)(const Json& event) = nullptr;
  /// Counts the guest's answers.
  std::shared_ptr<std::atomic<std::uint64_t>> progress =
      std::make_shared<std::atomic<std::uint64_t>>(0);
};

/// Starts the watch that the call's message asks for. The source fails if changes were lost.
Result<std::shared_ptr<http::Source>> watch_changes(const Call& call, const EventForm& form);

}  // namespace unclone::api::envd
