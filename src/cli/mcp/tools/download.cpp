// The tool download. What a guest says of its files is not trusted.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/random.h"
#include "base/text/base64.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "cli/mcp/tools/tools.h"

namespace unclone::cli::mcp {
namespace {

constexpr std::size_t kMostDownloaded = 200'000;
constexpr std::uint64_t kLargestDownload = 16 * kGiB;

Result<std::string> listed_name(const Json& entry) {
  std::string name = entry.contains("name_base64")
                         ? from_base64(entry.value("name_base64", "")).value_or("")
                         : entry.value("name", "");
  if (name.empty() || name == "." || name == ".." || name.find('/') != std::string::npos ||
      name.find('\0') != std::string::npos) {
    return fail(Fault::guest, "the sandbox lists a name that no file can have");
  }
  return name;
}

class Download {
 public:
  Download(const Call& call, std::string sandbox) : call_(&call), sandbox_(std::move(sandbox)) {}

  /// Makes no links, as other programs would follow them out of the folder.
  Result<void> receive(const Path& from, const HostPath& to, const Json& entry) {
    if (++entries_ > kMostDownloaded)
      return fail(Fault::too_large, "there are more than {} files and folders", kMostDownloaded);
    if (entry.contains("problem")) return fail(Fault::failed, "{}", entry.value("problem", ""));
    if (entry.at("type") == "file") return receive_file(from, to, entry);
    if (entry.at("type") != "directory") {
      ++left_out_;
      return {};
    }
    TRY(to.make_folder());
    ApiCall list = files_call("GET", sandbox_, "list", from);
    list.tick = [this] { return call_->tick(); };
    for (const Json& inner : TRY(call_->client.list(std::move(list)))) {
      const std::string name = TRY(listed_name(inner));
      TRY(receive(from / name, to / name, inner));
    }
    return {};
  }

  Json facts() const { return {{"files", files_}, {"bytes", bytes_}, {"left_out", left_out_}}; }

 private:
  /// Into a new file that then takes the name, so that nothing is written through a link of either
  /// kind, and a failure leaves the old file.
  Result<void> receive_file(const Path& from, const HostPath& to, const Json& entry) {
    if (to.name().empty()) return fail(Fault::invalid, "{} is a folder", to.shown());
    const Fd folder = TRY(to.parent().make_folder());
    const Path partial = folder.proc_path() / (".unclone-download-" + to_hex(random_bytes(8)));
    const mode_t mode = parse_number<mode_t>(entry.value("mode", ""), 8).value_or(0644) & 0755;
    const Fd file =
        TRY(about(to.shown().native(), Fd::open(partial, O_WRONLY | O_CREAT | O_EXCL, mode)));
    ApiCall get = files_call("GET", sandbox_, "", from);
    get.download = [&](std::string_view bytes) -> Result<void> {
      bytes_ += bytes.size();
      if (bytes_ <= kLargestDownload) return file.write_all(bytes);
      return fail(Fault::too_large, "there is more than {}", format_size(kLargestDownload));
    };
    Result<void> outcome = without_value(call_->ask(std::move(get)));
    if (outcome && ::renameat(AT_FDCWD, partial.c_str(), folder.get(), to.name().c_str()) != 0)
      outcome = fail_errno("write {}", to.shown());
    if (!outcome) ::unlink(partial.c_str());
    ++files_;
    return outcome;
  }

  const Call* call_;
  std::string sandbox_;
  std::size_t entries_ = 0;
  std::size_t files_ = 0;
  std::uint64_t bytes_ = 0;
  std::size_t left_out_ = 0;
};

Result<Reply> download_tool(Sandboxes& sandboxes, const HostFolders& writable, Call& call) {
  const HostPath to = TRY(writable.locate(call.text("host_path")));
  const std::string id = TRY(sandboxes.use_running(call));
  const Path from = call.text("path");
  Json entry = TRY(call.ask(files_call("GET", id, "stat", from)));
  if (entry.at("type") == "link") {  // The one that was named is followed.
    entry = call.ask(files_call("GET", id, "stat", from / "")).value_or(Json{{"type", "file"}});
  }
  Download download(call, id);
  TRY(download.receive(from, to, entry));
  return Reply{download.facts()};
}

}  // namespace

void add_download_tool(Tools& tools, Sandboxes& sandboxes, const HostFolders& writable) {
  if (writable.empty()) return;
  tools.push_back(
      {"download",
       "Copy a file or a whole folder from a sandbox to the user's machine, where it replaces "
       "files of the same names. Links, pipes, sockets and devices are left out.",
       Effect::overwrites,
       {sandbox_parameter(),
        {"path", "What to copy from the sandbox."},
        {"host_path",
         "The copy's own absolute path. It must be, or be in, one of: " + writable.names()}},
       [&](Call& call) { return download_tool(sandboxes, writable, call); }});
}

}  // namespace unclone::cli::mcp
