// unclone cp
#include <unistd.h>

#include "base/names.h"
#include "base/text/units.h"
#include "cli/commands.h"
#include "cli/copy/remote_files.h"
#include "cli/display/activity.h"

namespace unclone::cli {
namespace {

struct CopyArguments {
  std::string from;
  std::string to;
  std::string user;
  std::string tenant;
};

/// One side of a copy.
struct CopySide {
  /// Of two sides the later kind is the remote one, as a local file may be called "12:30.log".
  enum class Kind : std::uint8_t { local, named, certain };

  static CopySide parse(std::string_view text) {
    constexpr std::string_view kVolume = "volume:";
    const bool in_volume =
        text.starts_with(kVolume) && !text.substr(kVolume.size()).starts_with('/');
    if (in_volume) text.remove_prefix(kVolume.size());
    const std::size_t colon = std::min(text.find(':'), text.size());
    const std::string holder(text.substr(0, colon));
    if (!in_volume && (colon == text.size() || !check_name("it", holder))) return {};
    return {in_volume || holder.starts_with(SandboxKind::kPrefix) ? Kind::certain : Kind::named,
            in_volume, holder, colon + 1 >= text.size() ? "." : text.substr(colon + 1)};
  }

  Kind kind = Kind::local;
  bool in_volume = false;
  std::string holder;
  Path path;
};

std::string describe_copy(const CopyProgress& progress) {
  const std::uint64_t bytes = progress.bytes;
  if (const std::uint64_t total = progress.total_bytes; total > 0 && bytes <= total) {
    return fmt::format("copying: {} of {}, {}%", format_size(bytes), format_size(total),
                       100 * bytes / total);
  }
  const std::uint64_t files = progress.files;
  return "copying: " + format_size(bytes) + (files > 1 ? fmt::format(" in {} files", files) : "");
}

Result<int> run_copy(const CopyArguments& arguments) {
  const CopySide from = CopySide::parse(arguments.from);
  const CopySide to = CopySide::parse(arguments.to);
  if (from.kind == to.kind) {
    return fail(Fault::invalid, "exactly one side must be SANDBOX:PATH, or volume:NAME:PATH{}",
                to.kind == CopySide::Kind::local ? "" : "; begin a local path with ./");
  }
  const bool inward = to.kind > from.kind;
  const CopySide& remote = inward ? to : from;
  Client client = TRY(Client::connect());
  const std::string holder =
      remote.in_volume ? remote.holder : TRY(whole_sandbox_id(client, remote.holder));
  CopyProgress progress;
  const RemoteFiles files(std::move(client),
                          {remote.in_volume ? "volumes" : "sandboxes", holder, "files"},
                          {{"user", arguments.user}, {"tenant", arguments.tenant}}, progress);
  // The line must not run into content that is typed or shown there.
  const std::string& local = inward ? arguments.from : arguments.to;
  const bool is_stream = local == "-" || local.starts_with("/dev/");
  std::optional<Activity> activity;
  if (!is_stream || ::isatty(inward ? STDIN_FILENO : STDOUT_FILENO) == 0)
    activity.emplace([&progress] { return describe_copy(progress); });
  return finish(inward ? files.copy_in(local, remote.path) : files.copy_out(remote.path, local));
}

}  // namespace

void declare_copy(const Subcommand& unclone) {
  const Subcommand command =
      unclone.add("cp", "Copy a file or a whole folder into or out of a sandbox or a volume",
                  "cp project $ID:/srv/project");
  CopyArguments& arguments = command.runs(run_copy);
  command
      .text("from", arguments.from,
            "A path, SANDBOX:PATH, volume:NAME:PATH, or - for standard input")
      .refers_to(Referent::sandbox_path);
  command
      .text("to", arguments.to, "The copy's path, a folder to put it in, or - for standard output")
      .refers_to(Referent::sandbox_path);
  command.text("-u,--user", arguments.user,
               "Act in the sandbox as this user instead of the template's");
  command.text("--tenant", arguments.tenant, "For the host's owner: the tenant whose volume it is");
}

}  // namespace unclone::cli
