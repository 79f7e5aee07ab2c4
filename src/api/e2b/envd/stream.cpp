#include "api/e2b/envd/stream.h"

#include "api/e2b/envd/envelope.h"
#include "api/proxy/destination.h"
#include "base/text/units.h"

namespace unclone::api::envd {
namespace {

std::string timeout_envelope() {
  return error_envelope(refusal_of({Fault::timeout, "the stream's time is up"}));
}

class EventStream final : public http::Source {
 public:
  EventStream(std::shared_ptr<service::Instance> instance, const Pace& pace,
              std::shared_ptr<http::Source> events, std::string keepalive)
      : instance_(std::move(instance)),
        pace_(pace),
        events_(std::move(events)),
        keepalive_(std::move(keepalive)) {}

  void next(Deliver deliver) override {
    if (*ended_) return deliver(std::nullopt);
    if (pace_.end.passed()) {
      *ended_ = true;
      return deliver(timeout_envelope());
    }
    events_->next([instance = instance_, ended = ended_, deliver](Piece piece) {
      if (piece ? piece->has_value() : instance->death().has_value())
        return deliver(std::move(piece));
      *ended = true;
      deliver(piece ? envelope("{}", Flags::end_of_stream)
                    : error_envelope(refusal_of(piece.error())));
    });
  }

  Deadline patience() const override { return std::min(pace_.keepalive, pace_.end.left()); }

  std::optional<Filler> filler() override {
    return pace_.end.passed() ? Filler{timeout_envelope(), true} : Filler{keepalive_};
  }

  /// Only after a reset do some versions of the SDKs ask whether the sandbox has gone.
  bool resets() const override { return true; }

 private:
  std::shared_ptr<service::Instance> instance_;
  Pace pace_;
  std::shared_ptr<http::Source> events_;
  std::string keepalive_;
  std::shared_ptr<bool> ended_ = std::make_shared<bool>(false);
};

}  // namespace

Result<Pace> Pace::of(const Call& call) {
  Pace pace{50s, call.timeout ? call.deadline : Deadline::never()};
  const std::string_view given = proxy::header_of(call.request, "keepalive-ping-interval");
  if (!given.empty())
    pace.keepalive =
        std::chrono::seconds(TRY(about("Keepalive-Ping-Interval", parse_count(given, 1, 3600))));
  return pace;
}

Response stream_response(const Call& call, const Pace& pace, std::shared_ptr<http::Source> events,
                         std::string_view keepalive) {
  return {
      200,
      {{"Content-Type", "application/connect+json"}},
      {},
      std::make_shared<EventStream>(call.instance, pace, std::move(events), envelope(keepalive))};
}

}  // namespace unclone::api::envd
