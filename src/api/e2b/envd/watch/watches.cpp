// The watches of the service filesystem.Filesystem: as a stream, or polled.
#include "api/e2b/envd/envelope.h"
#include "api/e2b/envd/stream.h"
#include "api/e2b/envd/watch/watchers.h"

namespace unclone::api::envd {
namespace {

Result<Response> stream_changes(const Call& call) {
  const Pace pace = TRY(Pace::of(call));
  const EventForm form{envelope(R"({"start":{}})"), [](const Json& event) {
                         return envelope(to_text({{"filesystem", event}}));
                       }};
  return stream_response(call, pace, TRY(watch_changes(call, form)), R"({"keepalive":{}})");
}

Result<std::string> watcher_in(const Call& call) {
  return TRY(TRY(call.body({"watcherId"})).text("watcherId")).value_or("");
}

Result<Response> create_watcher(const Call& call) {
  const std::string id = TRY(call.watchers.start(call));
  return json_response({{"watcherId", id}});
}

Result<Response> poll_watcher(const Call& call) {
  const auto watcher = TRY(call.watchers.find(call.sandbox, TRY(watcher_in(call))));
  const std::string events = TRY(watcher->take_events(call));
  return Response{200, {{"Content-Type", "application/json"}}, R"({"events":[)" + events + "]}"};
}

/// One that has ended with a pause is no error: its owner cleans up all the same.
Result<Response> remove_watcher(const Call& call) {
  call.watchers.remove(call.sandbox, TRY(watcher_in(call)));
  return json_response(Json::object());
}

}  // namespace

Routes kWatchRoutes = {
    {"POST", "/filesystem.Filesystem/WatchDir", Style::stream, stream_changes},
    {"POST", "/filesystem.Filesystem/CreateWatcher", Style::unary, create_watcher},
    {"POST", "/filesystem.Filesystem/GetWatcherEvents", Style::unary, poll_watcher},
    {"POST", "/filesystem.Filesystem/RemoveWatcher", Style::unary, remove_watcher},
};

}  // namespace unclone::api::envd
