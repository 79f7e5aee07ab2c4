// The changes to files, from the agent to an HTTP body.
#pragma once

#include "api/v1/call.h"
#include "service/state/instance.h"
#include "wire/files.h"

namespace unclone::api::v1 {

/// Turns changes into a piece of a body. It runs on any thread, and must not block.
using ChangeForm = std::function<void(const Result<wire::Changes>&, const http::Source::Deliver&)>;

struct WatchForm {
  /// The first piece, once the watch is in place.
  std::string opening;
  ChangeForm changes;
  /// An upload shows a change of attributes before its write, as E2B's sets the file's owner then.
  bool uploads_set_owner = false;
};

/// The opening, and then a piece for each batch of changes, up to an error.
Result<std::shared_ptr<http::Source>> watch(const std::shared_ptr<service::Instance>& instance,
                                            const wire::StartWatch& request, WatchForm form);

/// The same, as a line of type start, and then a line for each change.
Result<std::shared_ptr<http::Source>> watch(const std::shared_ptr<service::Instance>& instance,
                                            const wire::StartWatch& request);

}  // namespace unclone::api::v1
