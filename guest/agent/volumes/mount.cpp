#include "agent/volumes/mount.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/bytes.h"
#include "base/io/file.h"
#include "inspect/memory_reader.h"
#include "wire/mount_paths.h"

namespace unclone::agent {

using inspect::value_in;

Result<VolumeMount> VolumeMount::make(wire::VolumeMount wanted) {
  VolumeMount mount;
  mount.wanted = std::move(wanted);
  mount.device = TRY(about("the guest kernel's FUSE", Fd::open("/dev/fuse", O_RDWR | O_NONBLOCK)));
  const Fd context(::fsopen("fuse", FSOPEN_CLOEXEC));
  const std::array<std::pair<const char*, std::string>, 6> options = {
      {{"source", "volume"},
       {"subtype", "unclone"},
       {"fd", std::to_string(mount.device.get())},
       {"rootmode", "40000"},
       {"user_id", "0"},
       {"group_id", "0"}}};
  for (const auto& [name, value] : options)
    ::fsconfig(context.get(), FSCONFIG_SET_STRING, name, value.c_str(), 0);
  ::fsconfig(context.get(), FSCONFIG_SET_FLAG, "allow_other", nullptr, 0);
  if (::fsconfig(context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) == 0) {
    mount.root_ = Fd(::fsmount(context.get(), FSMOUNT_CLOEXEC,
                               MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOATIME |
                                   (mount.wanted.read_only ? MOUNT_ATTR_RDONLY : 0)));
  }
  if (!mount.root_) return fail_errno("mount {}", mount.wanted.path);
  return mount;
}

Result<void> VolumeMount::place() const {
  const Path path = wanted.path;
  // The kernel sets the readahead when the host first answers, so this must come after that.
  struct stat status{};
  if (::fstat(root_.get(), &status) != 0) return fail_errno("examine the volume for {}", path);
  TRY(write_file(fmt::format("/sys/class/bdi/0:{}/read_ahead_kb", minor(status.st_dev)),
                 std::to_string(wire::kMostVolumeData >> 10)));
  const auto steps = [&]() -> Result<void> {
    TRY(make_folders(path, 0755));
    const Fd target = TRY(Fd::open(path, O_PATH | O_DIRECTORY));
    const std::string real = target.name();
    TRY(about(fmt::format("{} leads to {}", path, real), wire::check_is_free_for_mount(real)));
    if (::move_mount(root_.get(), "", target.get(), "",
                     MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) != 0) {
      return fail_errno("mount a volume on {}", path);
    }
    return {};
  };
  Result<void> placed = steps();
  if (!placed) placed.error().fault = Fault::invalid;
  return placed;
}

Result<void> VolumeMount::drop_caches(std::span<const std::uint64_t> open) const {
  // A remount drops every name and file that is not in use.
  const Fd context(::fspick(root_.get(), "", FSPICK_EMPTY_PATH | FSPICK_CLOEXEC));
  if (::fsconfig(context.get(), FSCONFIG_CMD_RECONFIGURE, nullptr, nullptr, 0) != 0)
    return fail_errno("drop what is cached of {}", wanted.path);
  for (const std::uint64_t node : open) invalidate(node, true);
  return {};
}

void VolumeMount::expire(const wire::CachedName& name) const {
  // Otherwise a working directory would count as deleted.
  const auto length = static_cast<std::uint32_t>(name.name.size());
  struct Notice {
    fuse_out_header header;
    fuse_notify_inval_entry_out entry;
  };
  const Notice notice{
      {static_cast<std::uint32_t>(sizeof notice + length + 1), FUSE_NOTIFY_INVAL_ENTRY, 0},
      {name.parent, length, FUSE_EXPIRE_ONLY}};
  send(std::string(bytes_of(notice)) + name.name + '\0');
}

void VolumeMount::take_away(std::span<const wire::VolumeMount> next) const {
  const std::string place = root_.name();
  if (::umount2(root_.proc_path().c_str(), MNT_FORCE | MNT_DETACH) != 0) return;
  const auto needs_place = [&](const wire::VolumeMount& other) {
    return wire::paths_overlap(other.path, wanted.path) || wire::paths_overlap(other.path, place);
  };
  if (std::ranges::none_of(next, needs_place))
    ::mount("no-volume", place.c_str(), "tmpfs", MS_RDONLY | MS_NOSUID | MS_NODEV, "mode=755");
}

/// It fails if the caller has been killed, or the kernel has forgotten the file.
void VolumeMount::send(std::string_view message) const {
  std::ignore = ::write(device.get(), message.data(), message.size());
}

void VolumeMount::invalidate(std::uint64_t node, bool with_pages) const {
  struct {
    fuse_out_header header;
    fuse_notify_inval_inode_out range;
  } const message{{sizeof message, FUSE_NOTIFY_INVAL_INODE, 0}, {node, with_pages ? 0 : -1, 0}};
  send(bytes_of(message));
}

bool VolumeMount::note_closed(std::uint64_t node) {
  const auto file = open_.find(node);
  if (file != open_.end() && --file->second.count != 0) return false;
  open_.erase(node);
  return true;
}

bool VolumeMount::sift(const fuse_in_header& request, bool& is_last) {
  const auto file = open_.find(request.nodeid);
  const bool was_locked = file != open_.end() && file->second.was_locked;
  switch (request.opcode) {
    case FUSE_FORGET:
    case FUSE_BATCH_FORGET:
      return false;
    case FUSE_OPEN:
      // Counted now, or a release that comes before the answer would pass for the last.
      ++open_[request.nodeid].count;
      return true;
    case FUSE_SETLK:
    case FUSE_SETLKW:
      if (file != open_.end()) file->second.was_locked = true;
      return true;
    case FUSE_RELEASE:
      is_last = note_closed(request.nodeid);
      [[fallthrough]];
    case FUSE_FLUSH:
      if (is_last || was_locked) return true;
      [[fallthrough]];
    case FUSE_RELEASEDIR:
    case FUSE_DESTROY:
      answer_with(request, 0);
      return false;
    case FUSE_OPENDIR: {
      struct {
        fuse_out_header header;
        fuse_open_out opened;
      } const message{{sizeof message, 0, request.unique}, {}};
      send(bytes_of(message));
      return false;
    }
    case FUSE_IOCTL:
      answer_with(request, ENOTTY);
      return false;
    default:
      return true;
  }
}

void VolumeMount::deliver(const fuse_in_header& request, std::string_view answer,
                          bool has_changed) {
  const bool failed = value_in<fuse_out_header>(answer, 0).error != 0;
  if (request.opcode == FUSE_OPEN && failed) note_closed(request.nodeid);
  if (request.opcode == FUSE_CREATE && !failed)
    ++open_[value_in<fuse_entry_out>(answer, sizeof(fuse_out_header)).nodeid].count;
  if (has_changed) invalidate(request.nodeid, false);
  send(answer);
}

void VolumeMount::answer_with(const fuse_in_header& request, int error_number) const {
  send(bytes_of(fuse_out_header{sizeof(fuse_out_header), -error_number, request.unique}));
}

std::vector<std::uint64_t> VolumeMount::open_nodes() const {
  std::vector<std::uint64_t> nodes;
  nodes.reserve(open_.size());
  for (const auto& [node, file] : open_) nodes.push_back(node);
  return nodes;
}

}  // namespace unclone::agent
