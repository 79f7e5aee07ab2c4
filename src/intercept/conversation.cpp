#include "intercept/conversation.h"

#include <nlohmann/json.hpp>

#include "base/text/text.h"

namespace unclone::intercept {
namespace {

void move_onto(std::string& from, std::string& to) {
  if (to.empty()) {
    to.swap(from);
  } else {
    to += from;
    from.clear();
  }
}

}  // namespace

http::HeaderList Refusal::headers() const {
  // The SDKs of models' providers heed the last.
  return {{"content-type", "application/json"},
          {"unclone-refusal", first_line(reason)},
          {"x-should-retry", status >= 500 ? "true" : "false"}};
}

std::string Refusal::body() const {
  const nlohmann::json error = {{"type", "unclone_refusal"}, {"message", "Unclone: " + reason}};
  return nlohmann::json{{"error", error}}.dump(-1, ' ', false,
                                               nlohmann::json::error_handler_t::replace) +
         '\n';
}

bool pass_through(Wires& wires) {
  move_onto(wires.from_guest, wires.to_server);
  move_onto(wires.from_server, wires.to_guest);
  wires.is_half_closed = wires.server_ended;
  return wires.guest_ended && wires.server_ended;
}

}  // namespace unclone::intercept
