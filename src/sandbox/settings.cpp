#include "sandbox/settings.h"

#include "base/environment.h"
#include "base/text.h"
#include "base/units.h"

namespace unclone::sandbox {
namespace {

Result<Path> folder_from(const char* own, const char* xdg, const char* in_home) {
  std::error_code ignored;
  if (const auto folder = variable(own)) return std::filesystem::absolute(*folder, ignored);
  if (const auto folder = variable(xdg))
    return std::filesystem::absolute(*folder, ignored) / "unclone";
  if (const auto home = variable("HOME")) return Path(*home) / in_home / "unclone";
  return fail(Fault::invalid, "neither {} nor HOME is set", own);
}

Result<std::optional<vmm::Accelerator>> parse_accelerator(std::string_view text) {
  const std::string name = to_lower(text);
  if (name == "auto") return std::nullopt;
  if (name == "kvm") return vmm::Accelerator::kvm;
  if (name == "tcg") return vmm::Accelerator::tcg;
  return fail(Fault::invalid, "'{}' is none of auto, kvm and tcg", printable(text));
}

}  // namespace

Result<Settings> Settings::from_environment() {
  Settings settings;
  settings.home = TRY(folder_from("UNCLONE_HOME", "XDG_STATE_HOME", ".local/state"));
  settings.cache = TRY(folder_from("UNCLONE_CACHE", "XDG_CACHE_HOME", ".cache"));
  settings.accelerator =
      TRY(about("UNCLONE_ACCEL", parse_accelerator(variable("UNCLONE_ACCEL").value_or("auto"))));
  if (const auto vmm = variable("UNCLONE_VMM"); vmm && to_lower(*vmm) != "qemu") {
    return fail(Fault::invalid, "UNCLONE_VMM: this version has only the back end 'qemu'");
  }
  if (const auto timeout = variable("UNCLONE_RENEWAL_TIMEOUT")) {
    settings.renewal_timeout = TRY(about("UNCLONE_RENEWAL_TIMEOUT", parse_duration(*timeout)));
  }
  return settings;
}

}  // namespace unclone::sandbox
