// The tool upload.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io/file.h"
#include "cli/mcp/tools/tools.h"

namespace unclone::cli::mcp {
namespace {

class Upload {
 public:
  Upload(const Call& call, std::string sandbox) : call_(&call), sandbox_(std::move(sandbox)) {}

  /// `flags` is 0 to follow a link, or O_NOFOLLOW to copy it as a link.
  Result<void> send(const HostPath& from, const Path& to, int flags) {
    // With O_PATH nothing is opened for use before its type is known.
    const Fd entry = TRY(from.open(O_PATH | flags));
    struct stat status{};
    if (::fstat(entry.get(), &status) != 0) return fail_errno("examine {}", from.shown());
    if (S_ISREG(status.st_mode)) return about(from.shown().native(), send_file(entry, to, status));
    if (S_ISLNK(status.st_mode)) return send_link(entry, to);
    if (!S_ISDIR(status.st_mode)) {
      ++left_out_;
      return {};
    }
    TRY(call_->ask(files_call("POST", sandbox_, "mkdir", to)));
    for (const std::string& name :
         TRY(about(from.shown().native(), list_folder(entry.proc_path()))))
      TRY(send(from / name, to / name, O_NOFOLLOW));
    return {};
  }

  Json facts() const { return {{"files", files_}, {"bytes", bytes_}, {"left_out", left_out_}}; }

 private:
  Result<void> send_file(const Fd& entry, const Path& to, const struct stat& status) {
    const Fd file = TRY(Fd::open(entry.proc_path(), O_RDONLY));
    ApiCall put = files_call("PUT", sandbox_, "", to);
    put.query.emplace_back("mode", fmt::format("{:o}", status.st_mode & ACCESSPERMS));
    std::uint64_t sent = 0;
    put.upload = [&](std::span<char> room) -> Result<std::size_t> {
      const std::size_t count = TRY(file.read_at(sent, room));
      sent += count;
      return count;
    };
    TRY(call_->ask(std::move(put)));
    ++files_;
    bytes_ += sent;
    return {};
  }

  Result<void> send_link(const Fd& entry, const Path& to) {
    std::string target(PATH_MAX, '\0');
    const ssize_t size = ::readlinkat(entry.get(), "", target.data(), target.size());
    if (size < 0) return fail_errno("read the link {}", entry.name());
    ApiCall link = files_call("POST", sandbox_, "link", to);
    link.query.emplace_back("target", target.substr(0, size));
    TRY(call_->ask(std::move(link)));
    ++files_;
    return {};
  }

  const Call* call_;
  std::string sandbox_;
  std::size_t files_ = 0;
  std::uint64_t bytes_ = 0;
  std::size_t left_out_ = 0;
};

Result<Reply> upload_tool(Sandboxes& sandboxes, const HostFolders& readable, Call& call) {
  const HostPath from = TRY(readable.locate(call.text("host_path")));
  Upload upload(call, TRY(sandboxes.use_running(call)));
  TRY(upload.send(from, call.text("path"), 0));
  return Reply{upload.facts()};
}

}  // namespace

void add_upload_tool(Tools& tools, Sandboxes& sandboxes, const HostFolders& readable) {
  if (readable.empty()) return;
  tools.push_back(
      {"upload",
       "Copy a file or a whole folder from the user's machine into a sandbox. Links are copied as "
       "links. Pipes, sockets and devices are left out.",
       Effect::overwrites,
       {sandbox_parameter(),
        {"host_path",
         "The absolute path to copy. It must be, or be in, one of: " + readable.names()},
        {"path", "The copy's own path in the sandbox, and not the folder above it."}},
       [&](Call& call) { return upload_tool(sandboxes, readable, call); }});
}

}  // namespace unclone::cli::mcp
