// unclone cp
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/id.h"
#include "base/io/file.h"
#include "base/io/wait.h"
#include "base/text/base64.h"
#include "cli/client.h"
#include "cli/commands.h"
#include "cli/terminal.h"

namespace unclone::cli {
namespace {

namespace fs = std::filesystem;
using Query = std::vector<std::pair<std::string, std::string>>;

/// Opened by its name, a standard stream would lose its position, and a socket would not open.
Result<Fd> open_named(const Path& path, int flags) {
  const int stream = flags == O_RDONLY ? STDIN_FILENO : STDOUT_FILENO;
  if (path != (flags == O_RDONLY ? "/dev/stdin" : "/dev/stdout")) return Fd::open(path, flags);
  Fd same(::fcntl(stream, F_DUPFD_CLOEXEC, 0));
  if (!same) return fail_errno("open {}", path);
  return same;
}

Result<std::size_t> read_some(const Fd& file, std::span<char> room) {
  for (;;) {
    TRY(wait_readable(file, Deadline::never(), "the input"));
    const ssize_t got = ::read(file.get(), room.data(), room.size());
    if (got < 0 && errno != EINTR && errno != EAGAIN) return fail_errno("read {}", file.name());
    // Ctrl-C also stops the other end of a pipe, and that is not the end of the content.
    TRY(check_interrupted());
    if (got >= 0) return static_cast<std::size_t>(got);
  }
}

/// The files of one sandbox or volume. What it says about them is not trusted: no name or link of
/// its own can lead a copy outside the destination.
class RemoteFiles {
 public:
  RemoteFiles(Client client, std::vector<std::string> route, Query options)
      : client_(std::move(client)), route_(std::move(route)), options_(std::move(options)) {}

  Result<void> copy_in(const Path& from, const Path& to) const {
    struct stat status{};
    if (::stat(from.c_str(), &status) != 0) return fail_errno("copy {}", from);
    const Result<Json> there = client_.call(call("GET", "stat", to / ""));
    const bool into = there.has_value() || (!to.has_filename() && !S_ISDIR(status.st_mode));
    const Path copy = into ? to / last_name(from) : to;
    // As with cp, a pipe or device that was named is read.
    return S_ISDIR(status.st_mode) ? send(from, copy, status)
                                   : send_file(from, copy, status.st_mode);
  }

  Result<void> copy_out(const Path& from, const Path& to) const {
    Json entry = TRY(client_.call(call("GET", "stat", from)));
    if (entry.at("type") == "link") {  // As with cp, the link that was named is followed.
      const Result<Json> folder = client_.call(call("GET", "stat", from / ""));
      entry = folder.value_or(Json{{"type", "file"}, {"mode", "0644"}});
    }
    std::error_code ignored;
    const Path name = last_name(from);
    if (!fs::is_directory(to, ignored)) return fetch(from, to, entry, 0);
    return fetch(from, name == "." ? fs::canonical(to, ignored) : to / name, entry, 0);
  }

 private:
  /// "." stands for a folder's content.
  static Path last_name(const Path& path) {
    const Path name = (path.has_filename() ? path : path.parent_path()).filename();
    return name.empty() || name == ".." ? "." : name;
  }

  static std::string bytes_of(const Json& entry, const std::string& field) {
    return entry.contains(field + "_base64")
               ? from_base64(entry.value(field + "_base64", "")).value_or("")
               : entry.value(field, "");
  }

  ApiCall call(const char* method, const std::string& action, const Path& path,
               Query query = {}) const {
    query.emplace_back("path", path);
    query.insert(query.end(), options_.begin(), options_.end());
    ApiCall made{method, route_, std::move(query)};
    if (!action.empty()) made.path.push_back(action);
    return made;
  }

  Result<void> send(const Path& from, const Path& to, const struct stat& status) const {
    std::error_code ignored;
    if (S_ISLNK(status.st_mode)) {
      TRY(client_.call(call("POST", "link", to, {{"target", fs::read_symlink(from, ignored)}})));
      return {};
    }
    if (S_ISREG(status.st_mode)) return send_file(from, to, status.st_mode);
    if (!S_ISDIR(status.st_mode)) return skip(from);
    TRY(client_.call(call("POST", "mkdir", to,
                          {{"mode", fmt::format("{:o}", (status.st_mode & ALLPERMS) | S_IRWXU)}})));
    for (const std::string& name : TRY(list_folder(from))) {
      struct stat inner{};
      if (::lstat((from / name).c_str(), &inner) != 0) return fail_errno("copy {}", from / name);
      TRY(send(from / name, to / name, inner));
    }
    return {};
  }

  Result<void> send_file(const Path& from, const Path& to, mode_t mode) const {
    const Fd file = TRY(open_named(from, O_RDONLY));
    ApiCall put =
        call("PUT", "", to, {{"mode", S_ISREG(mode) ? fmt::format("{:o}", mode & ALLPERMS) : ""}});
    put.upload = [&](std::span<char> room) { return read_some(file, room); };
    TRY(client_.call(put));
    return {};
  }

  Result<void> fetch(const Path& from, const Path& to, const Json& entry, int depth) const {
    constexpr int kDeepest = 256;
    // No set-user-ID bit comes out of a sandbox.
    const mode_t mode =
        parse_number<mode_t>(entry.value("mode", ""), 8).value_or(0644) & ACCESSPERMS;
    const std::string type = entry.at("type");
    if (entry.contains("problem"))
      return fail(Fault::failed, "{}", printable(entry.at("problem").get<std::string>()));
    if (type == "file") return fetch_file(from, to, mode, depth == 0);
    if (type == "link") {
      ::unlink(to.c_str());
      if (::symlink(bytes_of(entry, "target").c_str(), to.c_str()) != 0)
        return fail_errno("link {}", to);
      return {};
    }
    if (type != "directory" && depth == 0)
      return fail(Fault::invalid, "{} is not a plain file", from);
    if (type != "directory") return skip(from);
    if (depth == kDeepest)
      return fail(Fault::guest, "the folder is nested more than {} deep", kDeepest);
    std::error_code ignored;
    if (::mkdir(to.c_str(), mode | S_IRWXU) != 0 &&
        !fs::is_directory(fs::symlink_status(to, ignored))) {
      return fail_errno("make the folder {}", to);
    }
    for (const Json& inner : TRY(client_.list(call("GET", "list", from)))) {
      const std::string name = bytes_of(inner, "name");
      if (name.empty() || name == "." || name == ".." ||
          name.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
        return fail(Fault::guest, "the sandbox lists a name that no file can have");
      }
      TRY(fetch(from / name, to / name, inner, depth + 1));
    }
    return {};
  }

  /// Through a new file beside it: a copy that fails leaves the old one, and no link is written
  /// through.
  Result<void> fetch_file(const Path& from, const Path& to, mode_t mode, bool named_by_user) const {
    std::error_code ignored;
    // Such as /dev/stdout. Behind a link, it could be one that an earlier copy brought.
    const bool special = named_by_user && (fs::is_other(fs::symlink_status(to, ignored)) ||
                                           to.parent_path() == "/dev");
    const Path partial =
        special ? to : to.parent_path() / (".unclone-download-" + to_hex(random_bytes(8)));
    const Fd file =
        TRY(about(to.native(), special ? open_named(to, O_WRONLY)
                                       : Fd::open(partial, O_WRONLY | O_CREAT | O_EXCL, mode)));
    ApiCall get = call("GET", "", from);
    bool flowing = false;
    get.download = [&](std::string_view bytes) {
      Result<void> written = write_to(file.get(), bytes);
      flowing = written.has_value();
      return about(to.native(), std::move(written));
    };
    Result<void> outcome = client_.call(get).map([](const Json&) {});
    // HTTP cannot say why a body was cut.
    if (!outcome && flowing && outcome.error().fault == Fault::internal) {
      outcome = fail(Fault::internal,
                     "the copy of {} was cut off: the file was rewritten meanwhile, or the sandbox "
                     "or the daemon stopped ({})",
                     from, outcome.error().message);
    }
    if (special) return outcome;
    if (outcome && ::rename(partial.c_str(), to.c_str()) != 0) outcome = fail_errno("write {}", to);
    if (!outcome) ::unlink(partial.c_str());
    return outcome;
  }

  static Result<void> skip(const Path& path) {
    complain(fmt::format("left out {}: it is no file, folder or link", path));
    return {};
  }

  Client client_;
  std::vector<std::string> route_;
  Query options_;
};

struct CopyArguments {
  std::string from;
  std::string to;
  std::string user;
  std::string tenant;
};

Result<int> run_copy(const CopyArguments& arguments) {
  constexpr std::string_view kVolume = "volume:";
  const auto is_remote = [&](const std::string& side) {
    return side.starts_with(kVolume) ||
           (side.starts_with(SandboxKind::kPrefix) && side.find(':') < side.find('/'));
  };
  const bool inward = is_remote(arguments.to);
  if (inward == is_remote(arguments.from))
    return fail(Fault::invalid, "exactly one side must be ID:PATH, or volume:NAME:PATH");
  std::string remote = inward ? arguments.to : arguments.from;
  const bool in_volume = remote.starts_with(kVolume);
  if (in_volume) remote.erase(0, kVolume.size());
  const std::size_t colon = std::min(remote.find(':'), remote.size());
  const Path path = colon + 1 >= remote.size() ? "." : remote.substr(colon + 1);
  const RemoteFiles files(TRY(Client::connect()),
                          {in_volume ? "volumes" : "sandboxes", remote.substr(0, colon), "files"},
                          {{"user", arguments.user}, {"tenant", arguments.tenant}});
  return finish(inward ? files.copy_in(arguments.from, path) : files.copy_out(path, arguments.to));
}

}  // namespace

void declare_copy(const Subcommand& unclone) {
  const Subcommand command =
      unclone.add("cp", "Copy a file or a whole folder into or out of a sandbox or a volume",
                  "cp project $ID:/srv/project");
  CopyArguments& arguments = command.runs(run_copy);
  command.text("from", arguments.from, "A path, ID:PATH, or volume:NAME:PATH");
  command.text("to", arguments.to, "The copy's path, or a folder to put it in");
  command.text("-u,--user", arguments.user,
               "Act in the sandbox as this user instead of the template's");
  command.text("--tenant", arguments.tenant, "For the host's owner: the tenant whose volume it is");
}

}  // namespace unclone::cli
