#include "agent/files/watch.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "agent/files/location.h"
#include "base/io/file.h"
#include "base/text/text.h"
#include "wire/processes.h"

namespace unclone::agent {
namespace {

using wire::ChangeKind;

constexpr std::array<std::pair<std::uint32_t, ChangeKind>, 6> kChangeKinds = {{
    {IN_CREATE | IN_MOVED_TO, ChangeKind::created},
    {IN_MODIFY, ChangeKind::written},
    {IN_DELETE | IN_DELETE_SELF, ChangeKind::removed},
    {IN_MOVED_FROM, ChangeKind::renamed},
    {IN_ATTRIB, ChangeKind::attributes},
    {IN_Q_OVERFLOW, ChangeKind::overflow},
}};

/// The kernel calls a file that has no name by its inode's number. An upload is such a file.
bool is_nameless(const Path& path) {
  const std::string name = path.filename();
  return name.starts_with('#') && parse_number<std::uint64_t>(name.substr(1)) && !path_exists(path);
}

/// Ends with an overflow in place of what would not fit a frame.
void fit_frame(std::vector<wire::Change>& changes) {
  std::size_t bytes = 0;
  if (std::erase_if(changes, [&](const wire::Change& change) {
        bytes += change.path.size() + 32;
        return bytes > wire::kMaxData;
      }) > 0) {
    changes.emplace_back();
  }
}

}  // namespace

Result<Watch> Watch::start(const wire::StartWatch& request) {
  Fd events(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  if (!events) return fail_errno("start a watch");
  Watch watch(std::move(events), TRY(Account::find(request.location.user)), request.recursive);
  TRY(at_location(request.location, [&](const Path& path) -> Result<void> {
    TRY(watch.add(path));
    if (request.recursive) TRY(watch.add_below(path));
    return {};
  }));
  return watch;
}

Result<void> Watch::add(const Path& path) {
  constexpr std::uint32_t kWanted = IN_CREATE | IN_MOVE | IN_MODIFY | IN_DELETE | IN_ATTRIB;
  // A folder below the first is reported by its parent when it goes.
  const int number = ::inotify_add_watch(events_.get(), path.c_str(),
                                         kWanted | (paths_.empty() ? IN_DELETE_SELF : 0));
  if (number < 0) return fail_errno("watch {}", path);
  paths_[number] = path;
  return {};
}

Result<std::vector<Path>> Watch::add_below(const Path& path) {
  namespace fs = std::filesystem;
  std::vector<Path> found;
  std::error_code error;
  for (fs::recursive_directory_iterator
           entry(path, fs::directory_options::skip_permission_denied, error),
       end;
       !error && entry != end; entry.increment(error)) {
    found.push_back(*entry);
    if (!fs::is_directory(entry->symlink_status(error))) continue;
    const Result<void> added = add(*entry);
    if (!added && added.error().fault == Fault::no_space)
      return fail(Fault::invalid, "{} has too many folders to watch", path);
  }
  return found;
}

bool Watch::follow_successor(int number) {
  const Path path = paths_[number];
  const ActingAs user(account_);
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return false;
  paths_.clear();
  return add(path).has_value();
}

wire::Changes Watch::take_changes() {
  std::array<char, 4096> buffer{};
  const ssize_t got = ::read(events_.get(), buffer.data(), buffer.size());
  std::vector<wire::Change> changes;
  for (ssize_t at = 0; at < got;) {
    inotify_event event{};
    std::memcpy(&event, &buffer.at(at), sizeof event);
    Path path = paths_[event.wd];
    if (event.len > 0) path /= &buffer.at(at + sizeof event);
    at += static_cast<ssize_t>(sizeof event + event.len);
    if ((event.mask & (IN_MODIFY | IN_ATTRIB)) != 0 && is_nameless(path)) continue;
    if ((event.mask & IN_DELETE_SELF) != 0 && follow_successor(event.wd)) {
      changes.push_back({ChangeKind::written, path});
      continue;
    }
    for (const auto& [mask, kind] : kChangeKinds) {
      if ((event.mask & mask) != 0) changes.push_back({kind, path});
    }
    if ((event.mask & IN_IGNORED) != 0) paths_.erase(event.wd);
    if (!recursive_ || (event.mask & IN_ISDIR) == 0 ||
        (event.mask & (IN_CREATE | IN_MOVED_TO)) == 0)
      continue;
    // A new folder may have been filled before it could be watched.
    const ActingAs user(account_);
    best_effort(add(path));
    const Result<std::vector<Path>> inside = add_below(path);
    if (!inside) changes.emplace_back();
    for (const Path& entry : inside.value_or(std::vector<Path>()))
      changes.push_back({ChangeKind::created, entry});
  }
  fit_frame(changes);
  return {std::move(changes)};
}

}  // namespace unclone::agent
