#include "snapshots/coverage.h"

#include <functional>

#include "base/text/text.h"

namespace unclone::snapshots {

using wire::Exposure;

std::vector<wire::Uncovered> tidy_report(std::vector<wire::Uncovered> reported) {
  reported.resize(std::min(reported.size(), wire::kMostUncovered));
  for (wire::Uncovered& process : reported) {
    process.program = printable(process.program.substr(0, 64));
    process.detail = printable(process.detail.substr(0, wire::kLongestDetail));
  }
  return reported;
}

std::string reason_for(const wire::Uncovered& process) {
  switch (process.exposure) {
    case Exposure::shell:
      return "a shell's $RANDOM and $$ are the same in every clone";
    case Exposure::runtime:
      return fmt::format("there is no hook for {}'s generators", process.detail);
    case Exposure::unhooked:
      return fmt::format("it runs {} without Unclone's hook", process.detail);
    case Exposure::gap:
    case Exposure::unseen:
      return process.detail;
    case Exposure::unknown:
      break;
  }
  return "nothing is known of its generators";
}

std::string advice_for(const wire::Uncovered& process) {
  const std::string restart = "start it after the capture, or give it on_clone = \"restart\"";
  switch (process.exposure) {
    case Exposure::shell:
      return "have it `exec` its last command, or " + restart;
    case Exposure::unhooked:
    case Exposure::unseen:
      return "use a dynamically linked build and keep /etc/ld.so.preload (on musl, LD_PRELOAD "
             "too), or " +
             restart;
    case Exposure::gap:
      return restart;
    case Exposure::runtime:
    case Exposure::unknown:
      break;
  }
  return "have it use /run/unclone/generation or unclone.h, or " + restart;
}

std::vector<wire::Uncovered> cryptographic_among(std::vector<wire::Uncovered> processes) {
  std::erase_if(processes, std::not_fn(&wire::Uncovered::is_cryptographic));
  return processes;
}

std::string describe(std::span<const wire::Uncovered> processes) {
  std::string lines;
  for (const wire::Uncovered& process : processes) {
    lines += fmt::format("\n  {} (PID {}): {}; {}", process.program, process.pid,
                         reason_for(process), advice_for(process));
  }
  return lines;
}

Result<void> check_covered(const catalog::Manifest& manifest) {
  if (manifest.uncovered.empty() || !manifest.blueprint.on_clone.refuse_uncovered) return {};
  return fail(
      Fault::refused,
      "the template has uncovered = \"refuse\", and clones would share the generators of:{}",
      describe(manifest.uncovered));
}

Result<void> check_keys_differ(const catalog::Manifest& manifest, std::string_view way_on) {
  const std::vector<wire::Uncovered> processes = cryptographic_among(manifest.uncovered);
  if (processes.empty() || !manifest.blueprint.on_clone.refuse_cryptographic) return {};
  return fail(Fault::refused,
              "clones would make the same keys and tokens, as a cryptographic generator cannot be "
              "renewed; to accept that, {}:{}",
              way_on, describe(processes));
}

std::vector<std::string> warnings_of(std::span<const wire::Uncovered> processes) {
  std::vector<std::string> warnings;
  for (const wire::Uncovered& process : processes) {
    warnings.push_back(fmt::format("{} (PID {}) is not covered: {}; {}", process.program,
                                   process.pid, reason_for(process), advice_for(process)));
  }
  return warnings;
}

}  // namespace unclone::snapshots
