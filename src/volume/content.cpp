#include "volume/content.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>
#include <set>

#include "base/random.h"
#include "base/text/text.h"
#include "volume/walk.h"

namespace unclone::volume {
namespace {

std::int64_t milliseconds_in(const timespec& time) {
  constexpr std::int64_t kYear9999 = 253'402'300'799;
  return (std::clamp<std::int64_t>(time.tv_sec, 0, kYear9999) * 1000) + (time.tv_nsec / 1'000'000);
}

/// With an empty name, of `parent` itself.
Result<Entry> entry_at(const Fd& parent, const std::string& name) {
  struct stat status{};
  if (::fstatat(parent.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) != 0)
    return fail_errno("find {}", printable(name));
  Entry entry{{.name = name,
               .mode = status.st_mode,
               .size = static_cast<std::uint64_t>(status.st_size),
               .modified_ms = milliseconds_in(status.st_mtim)},
              milliseconds_in(status.st_atim),
              milliseconds_in(status.st_ctim)};
  if (!S_ISLNK(status.st_mode)) return entry;
  std::array<char, PATH_MAX> target{};
  const ssize_t length = ::readlinkat(parent.get(), name.c_str(), target.data(), target.size());
  if (length < 0) return fail_errno("read the link {}", printable(name));
  entry.info.link_target.assign(target.data(), length);
  return entry;
}

/// The first part ends up last.
void push_parts(std::string_view path, std::vector<std::string>& stack) {
  const std::vector<std::string_view> parts = split(path, '/');
  for (std::size_t at = parts.size(); at-- > 0;) {
    if (parts[at] != ".") stack.emplace_back(parts[at]);
  }
}

Failure leads_outside(const std::string& path) {
  return fail(Fault::invalid, "{} leads outside the volume", printable(path));
}

/// Another caller may have made it.
Result<void> ensure_folder(Folder& folder, const Place& place, mode_t mode) {
  const Result<Node> made = folder.make(place.parent, place.name, S_IFDIR | mode);
  if (!made && made.error().error_number == EEXIST &&
      S_ISDIR(TRY(entry_at(place.parent, place.name)).info.mode))
    return {};
  return without_value(made);
}

}  // namespace

NewFile::~NewFile() {
  if (held_) folder_->let_go(*held_);
  if (partial_.parent) best_effort(folder_->remove(partial_.parent, partial_.name, false));
}

Result<void> NewFile::append(std::string_view data) {
  TRY(folder_->write(file_, length_, data));
  length_ += data.size();
  return {};
}

Result<Entry> NewFile::finish() {
  TRY(Folder::set_mode(file_, mode_));
  TRY(file_.sync());
  TRY(folder_->rename(partial_.parent, partial_.name, target_.parent, target_.name,
                      replaces_ ? 0 : RENAME_NOREPLACE));
  partial_.parent = Fd();
  TRY(TRY(folder_->open(target_.parent, O_RDONLY)).sync());
  return entry_at(file_, "");
}

Result<Place> Content::place_of(std::span<const std::string> names) const {
  if (names.empty()) return fail(Fault::invalid, "that path is the volume's top folder");
  TRY(check_name(names.back()));
  return Place{TRY(folder_->find(join(names.first(names.size() - 1), "/"))), names.back()};
}

Result<std::vector<std::string>> Content::resolve(const std::string& path, Lookup how) const {
  constexpr int kMostLinks = 16;
  if (path.size() >= PATH_MAX) return system_failure(ENAMETOOLONG, "use that path");
  std::vector<std::string> rest;
  std::vector<std::string> names;
  push_parts(path, rest);
  for (int links = 0; !rest.empty();) {
    names.push_back(std::move(rest.back()));
    rest.pop_back();
    if (names.back() == "..") {
      if (names.size() == 1) return leads_outside(path);
      names.resize(names.size() - 2);
      continue;
    }
    if (rest.empty() && !how.follows_last) break;
    const Place place = TRY(place_of(names));
    const std::optional<Entry> entry = TRY(if_found(entry_at(place.parent, place.name)));
    if (!entry && !rest.empty() && how.makes_parents) TRY(ensure_folder(*folder_, place, 0755));
    if (!entry || !S_ISLNK(entry->info.mode)) continue;
    if (entry->info.link_target.starts_with('/')) return leads_outside(path);
    if (++links > kMostLinks) return system_failure(ELOOP, "follow " + printable(path));
    names.pop_back();
    push_parts(entry->info.link_target, rest);
  }
  return names;
}

Result<Fd> Content::find(const std::string& path) const {
  return folder_->find(join(TRY(resolve(path, {.follows_last = true})), "/"));
}

Result<Place> Content::locate(const std::string& path, Lookup how) const {
  return place_of(TRY(resolve(path, how)));
}

Result<Entry> Content::describe(const std::string& path) const {
  const bool as_folder = path.ends_with('/');
  const std::vector<std::string> names = TRY(resolve(path, {.follows_last = as_folder}));
  if (names.empty()) return entry_at(TRY(folder_->find("")), "");
  const Place place = TRY(place_of(names));
  Entry entry = TRY(entry_at(place.parent, place.name));
  if (as_folder && !S_ISDIR(entry.info.mode))
    return system_failure(ENOTDIR, "find " + printable(path));
  return entry;
}

Result<std::vector<Entry>> Content::list(const std::string& path, const std::string& after,
                                         std::size_t limit) const {
  const Fd listed = TRY(folder_->open(TRY(find(path)), O_RDONLY));
  std::set<std::string> names;
  for (bool more = true; more;) {
    std::vector<FolderEntry> some = TRY(read_entries(listed));
    more = !some.empty();
    for (FolderEntry& one : some) {
      if (one.name > after && one.name != "." && one.name != "..")
        names.insert(std::move(one.name));
      if (names.size() > limit) names.erase(std::prev(names.end()));
    }
  }
  std::vector<Entry> entries;
  for (const std::string& name : names) {
    if (auto entry = TRY(if_found(entry_at(listed, name)))) entries.push_back(*std::move(entry));
  }
  // Some were removed meanwhile, and a short page would pass for the last.
  if (names.size() == limit && entries.size() < limit) {
    std::ranges::move(TRY(list(path, *names.rbegin(), limit - entries.size())),
                      std::back_inserter(entries));
  }
  return entries;
}

Result<Fd> Content::read(const std::string& path) const {
  const Fd file = TRY(find(path));
  if (S_ISREG(TRY(entry_at(file, "")).info.mode)) return folder_->open(file, O_RDONLY);
  return fail(Fault::invalid, "{} is not a plain file", printable(path));
}

Result<std::unique_ptr<NewFile>> Content::write(const std::string& path,
                                                const Creation& how) const {
  if (path.ends_with('/')) return system_failure(EISDIR, "write " + printable(path));
  std::unique_ptr<NewFile> file(new NewFile());
  file->folder_ = folder_;
  file->replaces_ = how.force;
  file->target_ = TRY(locate(path, {.follows_last = true, .makes_parents = how.force}));
  const auto old = TRY(if_found(entry_at(file->target_.parent, file->target_.name)));
  if (old && (!how.force || S_ISDIR(old->info.mode)))
    return system_failure(how.force ? EISDIR : EEXIST, "write " + printable(path));
  file->mode_ = how.mode.value_or(old ? old->info.mode : 0644);
  // There no guest sees it, and after a crash it goes once its room is needed.
  Place& partial = file->partial_;
  partial = {TRY(Fd::open(home_ / "unlinked", O_PATH)), "upload-" + to_hex(random_bytes(8))};
  const Node node = TRY(folder_->make(partial.parent, partial.name, S_IFREG | 0600));
  Fd made = TRY(open_beneath(partial.parent, partial.name, O_PATH));
  file->file_ = TRY(folder_->open(made, O_RDWR));
  TRY(folder_->hold(node.id, std::move(made)));
  file->held_ = node.id;
  return file;
}

Result<void> Content::make_folder(const std::string& path, const Creation& how) const {
  const std::vector<std::string> names = TRY(resolve(path, {how.force, how.force}));
  if (names.empty() && how.force) return {};
  const Place place = TRY(place_of(names));
  const mode_t mode = how.mode.value_or(0755);
  if (how.force) return ensure_folder(*folder_, place, mode);
  return without_value(folder_->make(place.parent, place.name, S_IFDIR | mode));
}

Result<void> Content::make_link(const std::string& path, const std::string& target) const {
  if (target.find('\0') != std::string::npos || target.size() >= PATH_MAX)
    return fail(Fault::invalid, "a link's target has under {} bytes, and no NUL", PATH_MAX);
  const Place place = TRY(locate(path, {.makes_parents = true}));
  const std::string partial = std::string(wire::kPartialUpload) + to_hex(random_bytes(8));
  TRY(folder_->make(place.parent, partial, S_IFLNK, target));
  Result<void> renamed = folder_->rename(place.parent, partial, place.parent, place.name);
  if (!renamed) best_effort(folder_->remove(place.parent, partial, false));
  return about(printable(path), std::move(renamed));
}

Result<void> Content::set_mode(const std::string& path, std::uint32_t mode) const {
  return Folder::set_mode(TRY(find(path)), mode);
}

Result<void> Content::move(const std::string& path, const std::string& to) const {
  const Place from = TRY(locate(path, {}));
  TRY(entry_at(from.parent, from.name));
  const Place place = TRY(locate(to, {.makes_parents = true}));
  Result<void> moved = folder_->rename(from.parent, from.name, place.parent, place.name);
  if (!moved && moved.error().error_number == EINVAL)
    return fail(Fault::invalid, "{} cannot be moved into itself", printable(path));
  return moved;
}

Result<void> Content::remove(const std::string& path, bool recursive) const {
  const Place place = TRY(locate(path, {}));
  const bool is_folder = S_ISDIR(TRY(entry_at(place.parent, place.name)).info.mode);
  if (is_folder && recursive) {
    // Whatever stays makes the last step fail.
    const auto visit = [&](const Fd& parent, auto /*trail*/, const FolderEntry& entry) {
      best_effort(folder_->remove(parent, entry.name, false));
      return true;
    };
    const auto leave = [&](const Fd& parent, const std::string& name) {
      best_effort(folder_->remove(parent, name, true));
    };
    TRY(walk(TRY(open_beneath(place.parent, place.name, O_PATH)), {visit, leave}));
  }
  return folder_->remove(place.parent, place.name, is_folder);
}

}  // namespace unclone::volume
