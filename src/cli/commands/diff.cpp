// unclone diff
#include "base/text/base64.h"
#include "base/text/text.h"
#include "base/text/unicode.h"
#include "cli/commands.h"
#include "cli/listing.h"
#include "cli/terminal.h"

namespace unclone::cli {
namespace {

constexpr const char* kSinceTemplate = "template";

struct DiffArguments : Target {
  std::string snapshot = kSinceTemplate;
  std::string path;
};

/// As it is if that is safe on a terminal and on one line. Otherwise as bash reads it: $'/a\x0ab'.
std::string quote_path(const std::string& path) {
  if (is_utf8(path) && printable(path) == path && path.find_first_of("\t\n\r") == std::string::npos)
    return path;
  std::string quoted = "$'";
  for (const char byte : path) {
    if (byte >= ' ' && byte <= '~' && byte != '\\' && byte != '\'') {
      quoted += byte;
    } else {
      quoted += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
    }
  }
  return quoted + '\'';
}

std::string line_for_change(const Json& item) {
  std::string path = item.contains("path_base64")
                         ? from_base64(item.at("path_base64").get<std::string>()).value_or("")
                         : item.at("path").get<std::string>();
  if (item.at("type") == "directory" && path != "/") path += '/';
  return fmt::format("{:7} {}\n", plain(item.at("change")), quote_path(path));
}

Result<int> run_diff(const DiffArguments& arguments) {
  const std::string snapshot = arguments.snapshot == kSinceTemplate ? "" : arguments.snapshot;
  Json answer =
      show_warnings(TRY(ask_daemon({"GET",
                                    {"sandboxes", arguments.id, "diff"},
                                    {{"snapshot", snapshot}, {"path", arguments.path}}})));
  const std::size_t count = answer.at("items").size();
  if (arguments.json) {
    TRY(print_json(std::move(answer.at("items"))));
  } else {
    std::string lines;
    for (const Json& item : answer.at("items")) lines += line_for_change(item);
    TRY(print(lines));
  }
  if (!answer.at("truncated")) return kSuccess;
  return fail(Fault::too_large, "only {} of the changes are listed; ask for less with --path",
              count);
}

}  // namespace

void declare_diff(const Subcommand& unclone) {
  const Subcommand diff = unclone.add("diff", "List the files that were added, changed and removed",
                                      "diff $ID $SNAPSHOT");
  DiffArguments& arguments = diff.runs(run_diff);
  diff.sandbox(arguments.id);
  diff.text("snapshot", arguments.snapshot, "The checkpoint to compare it with")
      .refers_to(Referent::snapshot);
  diff.text("--path", arguments.path, "Only this folder or file");
  diff.flag("--json", arguments.json, "Print JSON");
}

}  // namespace unclone::cli
