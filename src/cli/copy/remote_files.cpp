#include "cli/copy/remote_files.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/io/file.h"
#include "base/io/wait.h"
#include "base/text/base64.h"
#include "cli/terminal.h"

namespace unclone::cli {
namespace {

namespace fs = std::filesystem;

/// Opened by its name, a standard stream would lose its position, and a socket would not open.
Result<Fd> open_named(const Path& path, int flags) {
  const int stream = flags == O_RDONLY ? STDIN_FILENO : STDOUT_FILENO;
  if (path != "-" && path != (flags == O_RDONLY ? "/dev/stdin" : "/dev/stdout"))
    return Fd::open(path, flags);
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

/// "." stands for a folder's content.
Path last_name(const Path& path) {
  const Path name = (path.has_filename() ? path : path.parent_path()).filename();
  return name.empty() || name == ".." ? "." : name;
}

std::string exact_bytes(const Json& entry, const std::string& field) {
  return entry.contains(field + "_base64")
             ? from_base64(entry.value(field + "_base64", "")).value_or("")
             : entry.value(field, "");
}

/// No set-user-ID or set-group-ID bit comes out of a sandbox.
mode_t mode_of_entry(const Json& entry) {
  return parse_number<mode_t>(entry.value("mode", ""), 8).value_or(0644) & (ACCESSPERMS | S_ISVTX);
}

std::string in_octal(mode_t mode) {
  return fmt::format("{:o}", mode & ALLPERMS);
}

Result<void> leave_out(const Path& path) {
  complain(fmt::format("left out {}: it is no file, folder or link", path));
  return {};
}

}  // namespace

ApiCall RemoteFiles::call(const char* method, const std::string& action, const Path& path,
                          Query query) const {
  query.emplace_back("path", path);
  query.insert(query.end(), options_.begin(), options_.end());
  ApiCall made{method, route_, std::move(query)};
  if (!action.empty()) made.path.push_back(action);
  return made;
}

Result<void> RemoteFiles::copy_in(const Path& from, const Path& to) const {
  struct stat status{};
  if (from != "-" && ::stat(from.c_str(), &status) != 0) return fail_errno("copy {}", from);
  const Result<Json> there = client_.call(call("GET", "stat", to / ""));
  const bool into = there.has_value() || (!to.has_filename() && !S_ISDIR(status.st_mode));
  if (into && from == "-")
    return fail(Fault::invalid, "{} is a folder; name the file that the input is to become", to);
  const Path copy = into ? to / last_name(from) : to;
  if (S_ISREG(status.st_mode)) progress_->total_bytes = status.st_size;
  // As with cp, a pipe or device that was named is read.
  return S_ISDIR(status.st_mode) ? send(from, copy, status) : send_file(from, copy, status.st_mode);
}

Result<void> RemoteFiles::send(const Path& from, const Path& to, const struct stat& status) const {
  std::error_code ignored;
  if (S_ISLNK(status.st_mode)) {
    return without_value(
        client_.call(call("POST", "link", to, {{"target", fs::read_symlink(from, ignored)}})));
  }
  if (S_ISREG(status.st_mode)) return send_file(from, to, status.st_mode);
  if (!S_ISDIR(status.st_mode)) return leave_out(from);
  const std::vector<std::string> names = TRY(list_folder(from));
  TRY(make_folder(to, status.st_mode, !names.empty()));
  for (const std::string& name : names) {
    struct stat inner{};
    if (::lstat((from / name).c_str(), &inner) != 0) return fail_errno("copy {}", from / name);
    TRY(send(from / name, to / name, inner));
  }
  return {};
}

/// The API sets a folder's mode only as it makes it, and only root can fill one that is read-only.
Result<void> RemoteFiles::make_folder(const Path& path, mode_t mode, bool to_be_filled) const {
  TRY(client_.call(call("POST", "mkdir", path, {{"mode", in_octal(mode)}})));
  if (!to_be_filled || (mode & S_IRWXU) == S_IRWXU) return {};
  const Json made = TRY(client_.call(call("GET", "stat", path / "")));
  if (made.at("uid") == 0 || (mode_of_entry(made) & S_IRWXU) == S_IRWXU) return {};
  if (!client_.call(call("DELETE", "", path)))
    return {};  // It has content, so it was there before.
  return without_value(
      client_.call(call("POST", "mkdir", path, {{"mode", in_octal(mode | S_IRWXU)}})));
}

Result<void> RemoteFiles::send_file(const Path& from, const Path& to, mode_t mode) const {
  const Fd file = TRY(open_named(from, O_RDONLY));
  ApiCall put = call("PUT", "", to, {{"mode", S_ISREG(mode) ? in_octal(mode) : ""}});
  put.upload = [&](std::span<char> room) -> Result<std::size_t> {
    const std::size_t got = TRY(read_some(file, room));
    progress_->bytes += got;
    return got;
  };
  ++progress_->files;
  return without_value(client_.call(put));
}

Result<void> RemoteFiles::copy_out(const Path& from, const Path& to) const {
  const Json entry = TRY(describe_past_links(from));
  if (entry.at("type") == "file") progress_->total_bytes = entry.value("size", std::uint64_t{0});
  if (to == "-" && entry.at("type") == "directory") {
    return fail(Fault::invalid, "{} is a folder; for an archive of it, run tar with 'unclone exec'",
                from);
  }
  std::error_code ignored;
  const Path name = last_name(from);
  if (to == "-" || !fs::is_directory(to, ignored)) return fetch(from, to, entry, 0);
  return fetch(from, name == "." ? fs::canonical(to, ignored) : to / name, entry, 0);
}

/// As with cp, a link that was named is followed.
Result<Json> RemoteFiles::describe_past_links(const Path& path) const {
  constexpr int kMostLinks = 40;
  Result<Json> entry = TRY(client_.call(call("GET", "stat", path)));
  Path place = path;
  for (int links = 0; entry && entry->at("type") == "link" && links < kMostLinks; ++links) {
    place = place.parent_path() / exact_bytes(*entry, "target");
    entry = client_.call(call("GET", "stat", place));
  }
  if (entry && entry->at("type") != "link") return entry;
  // A link in /proc may open what has no name. Of any other, the read will tell what is wrong.
  return Json{{"type", "file"}, {"mode", "0600"}};
}

Result<void> RemoteFiles::fetch(const Path& from, const Path& to, const Json& entry,
                                int depth) const {
  const std::string type = entry.at("type");
  if (entry.contains("problem"))
    return fail(Fault::failed, "{}", printable(entry.at("problem").get<std::string>()));
  if (type == "file") return fetch_file(from, to, mode_of_entry(entry), depth == 0);
  if (type == "directory") return fetch_folder(from, to, mode_of_entry(entry), depth);
  if (type == "link") {
    ::unlink(to.c_str());
    if (::symlink(exact_bytes(entry, "target").c_str(), to.c_str()) != 0)
      return fail_errno("link {}", to);
    return {};
  }
  if (depth == 0) return fail(Fault::invalid, "{} is not a plain file", from);
  return leave_out(from);
}

/// A folder that is there already keeps its mode, so that a guest cannot open up one of ours.
Result<void> RemoteFiles::fetch_folder(const Path& from, const Path& to, mode_t mode,
                                       int depth) const {
  constexpr int kDeepest = 256;
  if (depth == kDeepest)
    return fail(Fault::guest, "the folder is nested more than {} deep", kDeepest);
  std::error_code ignored;
  const bool is_new = !fs::is_directory(fs::symlink_status(to, ignored));
  if (is_new && ::mkdir(to.c_str(), S_IRWXU) != 0) return fail_errno("make the folder {}", to);
  for (const Json& inner : TRY(client_.list(call("GET", "list", from)))) {
    const std::string name = exact_bytes(inner, "name");
    if (name.empty() || name == "." || name == ".." ||
        name.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
      return fail(Fault::guest, "the sandbox lists a name that no file can have");
    }
    TRY(fetch(from / name, to / name, inner, depth + 1));
  }
  if (is_new) ::chmod(to.c_str(), mode);  // A file system may have no modes.
  return {};
}

/// Through a new file beside it: a copy that fails leaves the old one, and no link is written
/// through.
Result<void> RemoteFiles::fetch_file(const Path& from, const Path& to, mode_t mode,
                                     bool named_by_user) const {
  std::error_code ignored;
  // Such as /dev/stdout. Behind a link, it could be one that an earlier copy brought.
  const bool special =
      named_by_user &&
      (to == "-" || fs::is_other(fs::symlink_status(to, ignored)) || to.parent_path() == "/dev");
  const Path partial =
      special ? to : to.parent_path() / (".unclone-download-" + to_hex(random_bytes(8)));
  const Fd file = TRY(about(to.native(), special ? open_named(to, O_WRONLY)
                                                 : Fd::open(partial, O_WRONLY | O_CREAT | O_EXCL)));
  ApiCall get = call("GET", "", from);
  bool flowing = false;
  get.download = [&](std::string_view bytes) {
    Result<void> written = write_to(file.get(), bytes);
    flowing = written.has_value();
    progress_->bytes += bytes.size();
    return about(to.native(), std::move(written));
  };
  ++progress_->files;
  Result<void> outcome = without_value(client_.call(get));
  // HTTP cannot say why a body was cut.
  if (!outcome && flowing && outcome.error().fault == Fault::internal) {
    outcome = fail(Fault::internal,
                   "the copy of {} was cut off: the file was rewritten meanwhile, or the sandbox "
                   "or the daemon stopped ({})",
                   from, outcome.error().message);
  }
  if (special) return outcome;
  if (outcome) ::fchmod(file.get(), mode);  // A file system may have no modes.
  if (outcome && ::rename(partial.c_str(), to.c_str()) != 0) outcome = fail_errno("write {}", to);
  if (!outcome) ::unlink(partial.c_str());
  return outcome;
}

}  // namespace unclone::cli
