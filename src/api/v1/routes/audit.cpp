// The route that runs an audit.
#include "api/v1/call.h"
#include "api/v1/streams/build_exchange.h"
#include "base/process/tasks.h"

namespace unclone::api::v1 {
namespace {

Result<Response> start_audit(const Call& call) {
  static Tasks audits(1);
  const Fields body = TRY(call.body({"template", "clones"}));
  const auto log = std::make_shared<BuildExchange>();
  const AuditRequest request{TRY(body.text("template")), TRY(body.number("clones", 2, 1000)),
                             log->stop()};
  const bool started = audits.start([audit = call.daemon.audit, request, log] {
    this_threads_progress() = [&](Tell /*kind*/, std::string_view text) {
      log->tell(to_text({{"type", "progress"}, {"text", text}}));
    };
    const Result<Json> report = audit(request);
    this_threads_progress() = nullptr;
    log->finish(report ? to_text({{"type", "report"}, {"report", *report}})
                       : error_line(report.error()));
  });
  if (!started) return fail(Fault::busy, "an audit is under way; try again when it has ended");
  return line_stream(log->source());
}

}  // namespace

Routes kAuditRoutes = {{"POST", "/audit", Rank::owner, start_audit, "", Route::Body::json}};

}  // namespace unclone::api::v1
