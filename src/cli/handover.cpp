#include "cli/handover.h"

#include <csignal>

#include "base/io/wait.h"
#include "base/text/text.h"
#include "cli/listing.h"
#include "cli/subcommand.h"
#include "cli/terminal.h"

namespace unclone::cli {
namespace {

/// If the daemon is slow to answer after a stop signal, the user can still get out.
Result<Json> see_through(const Client& client, ApiCall call) {
  std::optional<Deadline> patience;
  call.tick = [&] {
    if (stop_signal() != 0 && !patience) patience = Deadline(5s);
    if (patience && patience->passed()) {
      patience = Deadline::never();
      complain("waiting for the daemon, to remove what it starts; interrupt again to leave that");
      std::ignore = std::signal(stop_signal(), SIG_DFL);
    }
    return Result<void>();
  };
  return client.call(call);
}

}  // namespace

Result<Json> start_sandboxes(const Client& client, const ApiCall& call) {
  TRY(check_interrupted());
  return see_through(client, call).map(show_warnings);
}

Result<int> hand_over(const Client& client, const Json& started, bool as_json) {
  std::vector<std::string> ids;
  for (const Json& sandbox : started.is_array() ? started : Json::array({started}))
    ids.push_back(sandbox.at("id"));
  const Result<void> printed = check_interrupted().and_then([&] {
    return as_json ? print_json(started).map([](int /*status*/) {})
                   : print(printable(join(ids, "\n")) + '\n');
  });
  if (printed) return kSuccess;
  for (const std::string& id : ids) remove_unwanted(client, id);
  return Failure(printed.error());
}

void remove_unwanted(const Client& client, const std::string& id) {
  const Result<Json> removed = see_through(client, {"DELETE", {"sandboxes", id}});
  if (!removed && removed.error().fault != Fault::not_found)
    complain(fmt::format("warning: sandbox {} was not removed: {}", id, removed.error().message));
}

}  // namespace unclone::cli
