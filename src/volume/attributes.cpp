#include "volume/attributes.h"

#include <unistd.h>

#include <array>

#include "base/bytes.h"

namespace unclone::volume {
namespace {

constexpr std::size_t kMostStamps = 20'000;
constexpr std::uint64_t kSecondsCached = 1;

std::uint64_t stamp_of(const struct stat& status) {
  const std::array<std::int64_t, 5> parts = {status.st_size, status.st_mtim.tv_sec,
                                             status.st_mtim.tv_nsec, status.st_ctim.tv_sec,
                                             status.st_ctim.tv_nsec};
  return std::hash<std::string_view>()(bytes_of(parts)) | 1;
}

}  // namespace

Attributes::Stamps& Attributes::stamps_of(NodeId id) {
  if (stamps_.size() >= kMostStamps) stamps_.clear();
  return stamps_[id];
}

fuse_attr_out Attributes::show(const Node& node, const fuse_in_header& caller) {
  const struct stat& status = node.status;
  if (S_ISREG(status.st_mode)) stamps_of(node.id).shown = stamp_of(status);
  fuse_attr_out out{};
  // git and PostgreSQL insist on owning their folders, so no user may see what another was told.
  out.attr_valid = S_ISDIR(status.st_mode) ? 0 : kSecondsCached;
  fuse_attr& shown = out.attr;
  shown.ino = status.st_ino;
  shown.size = status.st_size;
  shown.blocks = status.st_blocks;
  shown.atime = status.st_atim.tv_sec;
  shown.atimensec = status.st_atim.tv_nsec;
  shown.mtime = status.st_mtim.tv_sec;
  shown.mtimensec = status.st_mtim.tv_nsec;
  shown.ctime = status.st_ctim.tv_sec;
  shown.ctimensec = status.st_ctim.tv_nsec;
  shown.mode = status.st_mode & (S_IFMT | ACCESSPERMS);
  shown.nlink = status.st_nlink;
  shown.uid = caller.uid;
  shown.gid = caller.gid;
  // Programs size their buffers by it, and each write is a trip to the host.
  shown.blksize = 64 << 10;
  return out;
}

void Attributes::note_name(const Node& node, std::uint64_t parent, const std::string& name) {
  while (names_.size() >= kMostStamps || (!names_.empty() && names_.back().expiry.passed()))
    names_.pop_back();
  // The guest starts to count only when it has the answer.
  names_.push_front({std::chrono::seconds(kSecondsCached + 2), node.id,
                     S_ISDIR(node.status.st_mode), parent, name});
}

void Attributes::list_names(std::uint32_t mount, const std::function<bool(NodeId)>& is_open,
                            std::vector<wire::CachedName>& names) const {
  std::set<std::pair<std::uint64_t, std::string_view>> listed;
  for (const ShownName& shown : names_) {
    if (names.size() >= wire::kMostCachedNames || shown.expiry.passed()) return;
    if ((shown.is_folder || is_open(shown.node)) && listed.emplace(shown.parent, shown.name).second)
      names.push_back({mount, shown.parent, shown.name});
  }
}

fuse_entry_out Attributes::show_entry(const Node& node, const std::string& name,
                                      const fuse_in_header& caller) {
  note_name(node, caller.nodeid, name);
  const fuse_attr_out shown = show(node, caller);
  fuse_entry_out entry{};
  entry.nodeid = node.id;
  entry.entry_valid = kSecondsCached;
  entry.attr_valid = shown.attr_valid;
  entry.attr = shown.attr;
  return entry;
}

bool Attributes::has_changed(const Node& node) const {
  const auto found = stamps_.find(node.id);
  return found == stamps_.end() || found->second.shown != stamp_of(node.status);
}

bool Attributes::note_open(const Node& node) {
  const std::uint64_t now = stamp_of(node.status);
  return std::exchange(stamps_of(node.id).opened, now) == now;
}

Result<void> check_access(const Node& node, const fuse_in_header& caller, unsigned wanted) {
  const mode_t mode = node.status.st_mode;
  unsigned allowed = (mode & S_IRWXU) >> 6;
  if (caller.uid == 0) allowed |= R_OK | W_OK | ((mode & (S_IXGRP | S_IXOTH)) != 0 ? X_OK : 0);
  if ((wanted & ~allowed & (R_OK | W_OK | X_OK)) == 0) return {};
  return system_failure(EACCES, "use a file");
}

}  // namespace unclone::volume
