#include "volume/server.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "base/bytes.h"
#include "volume/walk.h"
#include "wire/volumes.h"

namespace unclone::volume {
namespace {

// Debian 12's headers are of the version before.
constexpr std::uint32_t kFuseMinor = 39;
constexpr std::uint32_t kDirectIoAllowsMmap = 1U << (36 - 32);

Result<void> negotiate(Request& request, std::string& answer) {
  // The major and minor versions, the readahead and the flags, with which every version starts.
  const auto offer = TRY(request.take<std::array<std::uint32_t, 4>>());
  if (offer[0] != FUSE_KERNEL_VERSION || offer[1] < 31)
    return system_failure(EPROTO, "speak that version of FUSE");
  fuse_init_out terms{};
  terms.major = FUSE_KERNEL_VERSION;
  terms.minor = kFuseMinor;
  terms.max_readahead = offer[2];
  // Without the writeback cache a write is on the host when it returns, or fails there and then.
  terms.flags =
      offer[3] & (FUSE_ASYNC_READ | FUSE_POSIX_LOCKS | FUSE_FLOCK_LOCKS | FUSE_BIG_WRITES |
                  FUSE_AUTO_INVAL_DATA | FUSE_DO_READDIRPLUS | FUSE_READDIRPLUS_AUTO |
                  FUSE_PARALLEL_DIROPS | FUSE_MAX_PAGES | FUSE_INIT_EXT);
  terms.flags2 = kDirectIoAllowsMmap;
  terms.max_write = wire::kMostVolumeData;
  terms.max_pages = wire::kMostVolumeData / wire::kWindowPage;
  terms.time_gran = 1;
  answer += bytes_of(terms);
  return {};
}

unsigned access_for(std::uint32_t flags) {
  if ((flags & O_ACCMODE) == O_RDONLY) return R_OK;
  return (flags & O_ACCMODE) == O_WRONLY ? W_OK : R_OK | W_OK;
}

timespec time_to_set(bool is_set, bool is_now, std::uint64_t seconds, std::uint32_t nanoseconds) {
  if (!is_set) return {0, UTIME_OMIT};
  if (is_now) return {0, UTIME_NOW};
  return {static_cast<time_t>(seconds), nanoseconds};
}

}  // namespace

template <class T>
Result<void> Server::Call::reply(const T& value) {
  answer.bytes += bytes_of(value);
  return {};
}

void Server::resume(const std::set<NodeId>& open, const std::vector<LockRecord>& locks) {
  folder().nodes().find_all(open, stop_);
  for (const NodeId id : open) best_effort(files_.use(id, false));
  files_.end_use();
  files_.note_captured();
  locks_.restore(locks);
}

void Server::prepare_capture(std::uint32_t number, std::vector<wire::CachedName>& names) {
  files_.note_captured();
  attributes_.list_names(number, std::bind_front(&OpenFiles::is_held, &files_), names);
}

Answer Server::answer(std::string_view request, bool is_last, const Intent& intent) {
  fuse_out_header header{};
  Answer answer{std::string(sizeof header, '\0')};
  const Result<void> done = Request::parse(request).and_then([&](const Request& parsed) {
    header.unique = parsed.header.unique;
    Call call{parsed, to_node(parsed.header.nodeid), is_last, intent, answer};
    return read_only_call(call);
  });
  files_.end_use();
  if (!done) {
    header.error = done.error().error_number == 0 ? -EIO : -done.error().error_number;
    answer.bytes.resize(sizeof header);
  }
  header.len = answer.bytes.size();
  answer.bytes.replace(0, sizeof header, bytes_of(header));
  return answer;
}

Result<void> Server::read_only_call(Call& call) {
  switch (call.request.header.opcode) {
    case FUSE_INIT:
      return negotiate(call.request, call.answer.bytes);
    case FUSE_LOOKUP:
      return look_up(call);
    case FUSE_GETATTR:
      return get_attributes(call);
    case FUSE_ACCESS:
      return access(call);
    case FUSE_READLINK:
      return read_link(call);
    case FUSE_READDIR:
    case FUSE_READDIRPLUS:
      return list(call);
    case FUSE_STATFS:
      return tell_space(call);
    case FUSE_OPEN:
      return open(call);
    case FUSE_READ:
      return read(call);
    case FUSE_FSYNC:
    case FUSE_FSYNCDIR:
      return sync(call);
    case FUSE_GETLK:
    case FUSE_SETLK:
    case FUSE_SETLKW:
      return lock(call);
    case FUSE_FLUSH:
    case FUSE_RELEASE:
      return close(call);
    case FUSE_GETXATTR:
    case FUSE_LISTXATTR:
    case FUSE_LSEEK:
    case FUSE_POLL:
      return system_failure(ENOSYS, "do that");
    default:
      // The kernel stops asking for what fails with ENOSYS, and statx is among the newer calls.
      if (mount_.read_only && call.request.header.opcode < FUSE_TMPFILE)
        return system_failure(EROFS, "change a read-only volume");
      return changing_call(call);
  }
}

Result<void> Server::changing_call(Call& call) {
  Request& request = call.request;
  call.answer.is_final = true;
  switch (request.header.opcode) {
    case FUSE_SETATTR:
      return set_attributes(call);
    case FUSE_MKNOD:
      return make(call, TRY(request.take<fuse_mknod_in>()).mode);
    case FUSE_MKDIR:
      return make(call, S_IFDIR | (TRY(request.take<fuse_mkdir_in>()).mode & ACCESSPERMS));
    case FUSE_SYMLINK:
      return make(call, S_IFLNK);
    case FUSE_LINK:
      return link(call);
    case FUSE_UNLINK:
    case FUSE_RMDIR:
      return remove(call);
    case FUSE_RENAME:
      return rename(call, TRY(request.take<fuse_rename_in>()).newdir, 0);
    case FUSE_RENAME2: {
      const auto in = TRY(request.take<fuse_rename2_in>());
      return rename(call, in.newdir, in.flags);
    }
    case FUSE_CREATE:
      return create(call);
    case FUSE_WRITE:
      return write(call);
    case FUSE_FALLOCATE:
      return allocate(call);
    default:
      return system_failure(ENOSYS, "do that");
  }
}

NodeId Server::to_node(std::uint64_t number) const {
  return number == FUSE_ROOT_ID ? folder().nodes().top() : number;
}

Result<Place> Server::take_place(Call& call, NodeId parent) const {
  std::string name = TRY(call.request.take_text());
  TRY(check_name(name));
  return Place{TRY(find(parent)), std::move(name)};
}

Result<const Fd*> Server::use_for_change(Call& call) {
  // Its writer believes that it has a lock which is somebody else's.
  if (locks_.has_lost(call.node) && !locks_.reclaim() && locks_.has_lost(call.node)) {
    call.answer.later = !patience_for_locks_.passed();
    return system_failure(EIO, "write a file whose lock is lost");
  }
  return files_.use(call.node, true);
}

Result<void> Server::look_up(Call& call) {
  const Place place = TRY(take_place(call, call.node));
  const Node node = TRY(Node::at(place.parent, place.name));
  folder().nodes().note(node.id, call.node, place.name);
  return call.reply(attributes_.show_entry(node, place.name, call.request.header));
}

Result<void> Server::get_attributes(Call& call) {
  return call.reply(attributes_.show(TRY(Node::at(TRY(find(call.node)))), call.request.header));
}

Result<void> Server::set_attributes(Call& call) {
  const auto in = TRY(call.request.take<fuse_setattr_in>());
  const auto has = [&](std::uint32_t part) { return (in.valid & part) != 0; };
  const Fd file = TRY(find(call.node));
  if (has(FATTR_SIZE)) {
    // A file can be cut without being open, and then no release will come.
    const bool was_held = files_.is_held(call.node);
    const Result<void> resized = use_for_change(call).and_then(
        [&](const Fd* opened) { return folder().resize(*opened, in.size); });
    if (!was_held) files_.close(call.node);
    TRY(resized);
  }
  if (has(FATTR_MODE)) TRY(Folder::set_mode(file, in.mode));
  const std::array times = {
      time_to_set(has(FATTR_ATIME), has(FATTR_ATIME_NOW), in.atime, in.atimensec),
      time_to_set(has(FATTR_MTIME), has(FATTR_MTIME_NOW), in.mtime, in.mtimensec)};
  if (::utimensat(file.get(), "", times.data(), AT_EMPTY_PATH) != 0)
    return fail_errno("set a file's times");
  return call.reply(attributes_.show(TRY(Node::at(file)), call.request.header));
}

Result<void> Server::access(Call& call) const {
  const auto in = TRY(call.request.take<fuse_access_in>());
  return check_access(TRY(Node::at(TRY(find(call.node)))), call.request.header, in.mask);
}

Result<void> Server::read_link(Call& call) const {
  std::array<char, PATH_MAX - 1> target{};
  const ssize_t size = ::readlinkat(TRY(find(call.node)).get(), "", target.data(), target.size());
  if (size < 0) return fail_errno("read a link");
  call.answer.bytes.append(target.data(), size);
  return {};
}

/// The host's positions in a folder hold from one opening to the next, as NFS needs them to.
Result<void> Server::list(Call& call) {
  const auto in = TRY(call.request.take<fuse_read_in>());
  const bool is_plus = call.request.header.opcode == FUSE_READDIRPLUS;
  const Fd listing = TRY(open_beneath(TRY(find(call.node)), ".", O_RDONLY | O_DIRECTORY));
  if (::lseek(listing.get(), static_cast<off_t>(in.offset), SEEK_SET) < 0)
    return fail_errno("list a folder");
  std::string& out = call.answer.bytes;
  const std::size_t end = out.size() + in.size;
  for (const FolderEntry& entry : TRY(read_entries(listing))) {
    const std::size_t size = FUSE_DIRENT_ALIGN(FUSE_NAME_OFFSET + entry.name.size());
    if (out.size() + size + (is_plus ? sizeof(fuse_entry_out) : 0) > end) break;
    if (is_plus) {
      const Result<Node> node =
          check_name(entry.name).and_then([&] { return Node::at(listing, entry.name); });
      if (node) folder().nodes().note(node->id, call.node, entry.name);
      TRY(call.reply(node ? attributes_.show_entry(*node, entry.name, call.request.header)
                          : fuse_entry_out{}));
    }
    // A fuse_dirent, which has no fixed size.
    TRY(call.reply(std::array{entry.inode, entry.next}));
    TRY(call.reply(
        std::array{static_cast<std::uint32_t>(entry.name.size()), std::uint32_t{entry.type}}));
    out.append(entry.name).append(size - FUSE_NAME_OFFSET - entry.name.size(), '\0');
  }
  return {};
}

Result<void> Server::tell_space(Call& call) const {
  const Space space = TRY(folder().space());
  fuse_kstatfs out{};
  out.bsize = out.frsize = kCountedBlock;
  out.blocks = space.total.bytes / kCountedBlock;
  out.bfree = out.bavail = space.free.bytes / kCountedBlock;
  out.files = space.total.files;
  out.ffree = space.free.files;
  out.namelen = NAME_MAX;
  return call.reply(out);
}

Result<void> Server::make(Call& call, mode_t mode) {
  const Place place = TRY(take_place(call, call.node));
  const std::string target = S_ISLNK(mode) ? TRY(call.request.take_text()) : "";
  const Node node = TRY(add_name_once(
      place, call.intent, [&] { return folder().make(place.parent, place.name, mode, target); }));
  return call.reply(attributes_.show_entry(node, place.name, call.request.header));
}

Result<void> Server::link(Call& call) {
  const Fd file = TRY(find(to_node(TRY(call.request.take<fuse_link_in>()).oldnodeid)));
  const Place place = TRY(take_place(call, call.node));
  const Node node = TRY(add_name_once(
      place, call.intent, [&] { return folder().link(file, place.parent, place.name); }));
  return call.reply(attributes_.show_entry(node, place.name, call.request.header));
}

Result<void> Server::remove(Call& call) const {
  const Place place = TRY(take_place(call, call.node));
  return take_name_once(place, call.intent, [&] {
    return folder().remove(place.parent, place.name, call.request.header.opcode == FUSE_RMDIR);
  });
}

Result<void> Server::rename(Call& call, std::uint64_t new_parent, unsigned flags) {
  const Place from = TRY(take_place(call, call.node));
  const Place to = TRY(take_place(call, to_node(new_parent)));
  if (const Result<Node> moved = Node::at(from.parent, from.name))
    attributes_.note_name(*moved, new_parent, to.name);
  return take_name_once(from, call.intent, [&] {
    return folder().rename(from.parent, from.name, to.parent, to.name, flags);
  });
}

Result<void> Server::create(Call& call) {
  const auto in = TRY(call.request.take<fuse_create_in>());
  const Place place = TRY(take_place(call, call.node));
  Result<Node> node = add_name_once(place, call.intent, [&] {
    return folder().make(place.parent, place.name, S_IFREG | (in.mode & ACCESSPERMS));
  });
  // Another guest has made it since this one looked.
  if (!node && node.error().error_number == EEXIST && (in.flags & O_EXCL) == 0) {
    node = TRY(Node::at(place.parent, place.name));
    if (!S_ISREG(node->status.st_mode)) return system_failure(ESTALE, "open a file");
    TRY(check_access(*node, call.request.header, access_for(in.flags)));
  }
  const NodeId id = TRY(std::move(node)).id;
  folder().nodes().note(id, call.node, place.name);
  const Fd& file = *TRY(files_.use(id, true));
  if ((in.flags & O_TRUNC) != 0 && TRY(file.size()) != 0) TRY(folder().resize(file, 0));
  TRY(call.reply(attributes_.show_entry(TRY(Node::at(file)), place.name, call.request.header)));
  return finish_open(call, id, in.flags);
}

Result<void> Server::open(Call& call) {
  const auto in = TRY(call.request.take<fuse_open_in>());
  // The guest's kernel may have the name from its cache, and the name may be another file's by now.
  // After ESTALE it asks for the name, and comes back only if it does mean this file.
  const std::pair attempt(call.request.header.pid, call.node);
  if (sent_back_.erase(attempt) == 0 && !folder().nodes().open_by_name(call.node)) {
    if (sent_back_.size() >= wire::kMostOpenNodes) sent_back_.clear();
    sent_back_.insert(attempt);
    return system_failure(ESTALE, "open a file");
  }
  TRY(check_access(TRY(Node::at(TRY(find(call.node)))), call.request.header, access_for(in.flags)));
  return finish_open(call, call.node, in.flags);
}

Result<void> Server::finish_open(Call& call, NodeId id, std::uint32_t flags) {
  const Node node = TRY(Node::at(*TRY(files_.use(id, (flags & O_ACCMODE) != O_RDONLY))));
  call.answer.has_changed = attributes_.has_changed(node);
  fuse_open_out out{};
  out.fh = call.request.header.unique;
  if (attributes_.note_open(node)) out.open_flags |= FOPEN_KEEP_CACHE;
  // Through the cache an append could come in two parts, and another guest's between them.
  if ((flags & O_APPEND) != 0 || (flags & O_ACCMODE) == O_WRONLY) out.open_flags |= FOPEN_DIRECT_IO;
  return call.reply(out);
}

Result<void> Server::read(Call& call) {
  const auto in = TRY(call.request.take<fuse_read_in>());
  if (in.size > wire::kMostVolumeData || in.offset > std::uint64_t{INT64_MAX} - in.size)
    return system_failure(EINVAL, "read that range");
  const Fd& file = *TRY(files_.use(call.node, false));
  std::string& out = call.answer.bytes;
  const std::size_t start = out.size();
  out.resize(start + in.size);
  out.resize(start + TRY(file.read_at(in.offset, std::span(out).subspan(start))));
  return {};
}

Result<void> Server::write(Call& call) {
  const auto in = TRY(call.request.take<fuse_write_in>());
  const std::string_view data = TRY(call.request.take_bytes(in.size));
  const Fd& file = *TRY(use_for_change(call));
  const bool appends = (in.flags & O_APPEND) != 0 && (in.write_flags & FUSE_WRITE_CACHE) == 0;
  TRY(appends ? append_once(folder(), file, data, call.intent)
              : folder().write(file, in.offset, data));
  if ((in.flags & O_DSYNC) != 0) TRY(file.sync());
  return call.reply(fuse_write_out{in.size, 0});
}

Result<void> Server::allocate(Call& call) {
  const auto in = TRY(call.request.take<fuse_fallocate_in>());
  return folder().allocate(*TRY(use_for_change(call)), static_cast<int>(in.mode), in.offset,
                           in.length);
}

Result<void> Server::sync(Call& call) {
  if (mount_.read_only) return {};
  if (call.request.header.opcode == FUSE_FSYNC) return TRY(files_.use(call.node, false))->sync();
  return TRY(open_beneath(TRY(find(call.node)), ".", O_RDONLY | O_DIRECTORY)).sync();
}

Result<void> Server::lock(Call& call) {
  const auto in = TRY(call.request.take<fuse_lk_in>());
  const std::uint32_t opcode = call.request.header.opcode;
  const LockRecord who{call.node, in.owner, in.fh, (in.lk_flags & FUSE_LK_FLOCK) != 0, {}};
  const LockedRange range{in.lk.start, in.lk.end, in.lk.type};
  call.answer.later = range.type != F_UNLCK && !folder().gives_locks();
  if (call.answer.later) return {};
  if (opcode == FUSE_GETLK) {
    const LockedRange other = TRY(locks_.test(who, range));
    return call.reply(fuse_lk_out{{other.first, other.last, other.type, 0}});
  }
  call.answer.changes_locks = true;
  if (!TRY(locks_.set(who, range))) {
    call.answer.later = opcode == FUSE_SETLKW;
    return system_failure(EAGAIN, "lock a file");
  }
  // Whoever takes a lock must see what its last holder wrote.
  if (range.type != F_UNLCK)
    call.answer.has_changed = attributes_.has_changed(TRY(Node::at(TRY(find(call.node)))));
  return {};
}

Result<void> Server::close(Call& call) {
  call.answer.changes_locks = true;
  if (call.request.header.opcode == FUSE_FLUSH) {
    const std::uint64_t owner = TRY(call.request.take<fuse_flush_in>()).lock_owner;
    locks_.release_if([&](const LockRecord& held) {
      return held.node == call.node && held.owner == owner && !held.is_flock;
    });
    return {};
  }
  const std::uint64_t handle = TRY(call.request.take<fuse_release_in>()).fh;
  locks_.release_if([&](const LockRecord& held) {
    return held.node == call.node && (call.is_last || held.handle == handle);
  });
  if (call.is_last) files_.close(call.node);
  return {};
}

}  // namespace unclone::volume
