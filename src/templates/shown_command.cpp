#include "templates/shown_command.h"

#include "templates/secret_mask.h"

namespace unclone::templates {

Result<void> run_shown(const vm::Guest& guest, wire::StartProcess command,
                       const BuildOptions& options, const vm::InputSource& input,
                       const LineSink& show, Deadline deadline) {
  // The scrub kills the workload's cgroup, and some kernels then kill whatever is started in it.
  // This group is made anew for each step.
  command.restartable = true;
  vm::Transcript transcript;
  const vm::OutputSink keep = transcript.sink();
  const auto take = [&](const std::string& line) {
    if (!show) options.progress(Tell::detail, line);
    if (!show || show(line)) best_effort(keep({line + '\n'}));
  };
  const SecretMask mask(options.secrets);
  MaskedLines out(mask, take);
  MaskedLines err(mask, take);
  const vm::OutputSink sink = [&](const wire::Output& output) {
    out.feed(output.out);
    err.feed(output.err);
    return Result<void>();
  };
  const wire::Exit exit =
      TRY(input ? vm::feed_command(guest, std::move(command), deadline, input, sink)
                : vm::run_command(guest, std::move(command), deadline, sink));
  out.flush();
  err.flush();
  return vm::require_success(exit, transcript);
}

}  // namespace unclone::templates
