#include "volume/session.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>

#include <numeric>

#include "base/bytes.h"
#include "base/io/file.h"
#include "support/testing.h"
#include "volume/held_file.h"

namespace unclone::volume {
namespace {

struct Heard {
  template <class T>
  T as() const {
    T value{};
    body.copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  int error = 0;
  std::string body;
  bool later = false;
  bool has_changed = false;
};

/// A guest's kernel and agent, which may ask for anything.
class FuseGuest {
 public:
  explicit FuseGuest(Mount mount) { connect(std::move(mount)); }

  /// As after a restore, or a restart of the daemon.
  void connect(Mount mount, const std::vector<wire::OpenNode>& open = {}) {
    session.reset();
    std::vector<std::uint64_t> pages(wire::kWindowSize / wire::kWindowPage);
    std::iota(pages.begin(), pages.end(), 0);
    const GuestMemory access{wire::kWindowSize,
                             [this](std::uint64_t offset, std::span<char> buffer) {
                               memory.copy(buffer.data(), buffer.size(), offset);
                               return Result<void>();
                             },
                             [this](std::uint64_t offset, std::string_view bytes) -> Result<void> {
                               if (writes_left == 0)
                                 return fail(Fault::internal, "the daemon is dead");
                               --writes_left;
                               memory.replace(offset, bytes.size(), bytes);
                               return {};
                             }};
    session.emplace(std::vector{std::move(mount)}, must(Window::of(access, {pages})),
                    std::stop_token());
    must(session->resume(open));
  }

  template <class... Parts>
  void put(std::uint32_t opcode, NodeId node, const Parts&... parts) {
    std::string body;
    (add(body, parts), ...);
    fuse_in_header header{};
    header.len = size_ = sizeof header + body.size();
    header.opcode = opcode;
    header.unique = ++unique_;
    header.nodeid = node;
    const std::string slot =
        std::string(wire::kSlotNoteSize, '\0').append(bytes_of(header)).append(body);
    memory.replace(wire::start_of_slot(0), slot.size(), slot);
  }

  Result<Heard> serve(bool is_last = false) {
    const wire::ServeVolumes done = TRY(session->serve(0, {0, size_, is_last}));
    if (done.later) return Heard{.later = true};
    const std::string answer =
        memory.substr(wire::start_of_slot(0) + wire::start_of_answer(size_), done.size);
    return Heard{-Heard{0, answer}.as<fuse_out_header>().error,
                 answer.substr(sizeof(fuse_out_header)), false, done.has_changed};
  }

  template <class... Parts>
  Heard ask(std::uint32_t opcode, NodeId node, const Parts&... parts) {
    put(opcode, node, parts...);
    return must(serve(opcode == FUSE_RELEASE));
  }

  NodeId find(NodeId parent, const std::string& name) {
    return ask(FUSE_LOOKUP, parent, name).as<fuse_entry_out>().nodeid;
  }
  NodeId create(const std::string& name, std::uint32_t mode = 0644) {
    return ask(FUSE_CREATE, FUSE_ROOT_ID, fuse_create_in{O_RDWR, mode, 0, 0}, name)
        .as<fuse_entry_out>()
        .nodeid;
  }
  int write(NodeId node, std::uint64_t offset, const std::string& data) {
    return ask(FUSE_WRITE, node, writing(offset, data, 0), data).error;
  }
  Heard read(NodeId node) { return ask(FUSE_READ, node, fuse_read_in{.size = 100}); }
  Heard lock(NodeId node, std::uint32_t type, std::uint64_t first = 0, std::uint64_t last = 9,
             std::uint32_t opcode = FUSE_SETLK) {
    return ask(opcode, node, fuse_lk_in{.owner = 7, .lk = {first, last, type, 0}});
  }
  static fuse_write_in writing(std::uint64_t offset, const std::string& data, std::uint32_t flags) {
    return {.offset = offset, .size = static_cast<std::uint32_t>(data.size()), .flags = flags};
  }

  std::string memory = std::string(wire::kWindowSize, '\0');
  std::size_t writes_left = SIZE_MAX;
  std::optional<Session> session;

 private:
  static void add(std::string& body, const std::string& text) { body.append(text).push_back('\0'); }
  template <class T>
  static void add(std::string& body, const T& part) {
    body += bytes_of(part);
  }

  std::uint32_t size_ = 0;
  std::uint64_t unique_ = 0;
};

class VolumeSession : public testing::Test {
 protected:
  VolumeSession() {
    must(Folder::create_volume(home));
    must(write_file(outside, "secret"));
  }
  ~VolumeSession() override { best_effort(Folder::destroy_volume(home)); }

  Mount mount(bool read_only = false) const {
    return {must(Folder::open_volume(home, limits)), "/data", read_only};
  }
  /// Nothing that the daemon knew is left.
  void restart(FuseGuest& guest, const std::vector<wire::OpenNode>& open = {}) const {
    guest.session.reset();
    guest.writes_left = SIZE_MAX;
    guest.connect(mount(), open);
  }

  static constexpr NodeId kTop = FUSE_ROOT_ID;
  const WorkFolder work = test_folder();
  const Path home = work / "volume";
  const Path files = home / "files";
  const Path outside = work / "outside";
  Limits limits;
};

using std::string_literals::operator""s;

TEST_F(VolumeSession, NoNameLinkOrNumberLeadsOutside) {
  FuseGuest guest(mount());
  ASSERT_EQ(guest.write(guest.create("inside"), 0, "plain"), 0);
  EXPECT_EQ(guest.read(guest.find(kTop, "inside")).body, "plain");

  for (const std::string& name : {".."s, "."s, ""s, "../../outside"s, outside.string()}) {
    EXPECT_EQ(guest.ask(FUSE_LOOKUP, kTop, name).error, EINVAL) << name;
    EXPECT_EQ(guest.ask(FUSE_UNLINK, kTop, name).error, EINVAL) << name;
    EXPECT_EQ(guest.ask(FUSE_RENAME, kTop, fuse_rename_in{kTop}, "inside"s, name).error, EINVAL);
  }
  ASSERT_EQ(guest.ask(FUSE_SYMLINK, kTop, "file"s, outside.string()).error, 0);
  ASSERT_EQ(guest.ask(FUSE_SYMLINK, kTop, "folder"s, work.path().string()).error, 0);
  const NodeId link = guest.find(kTop, "file");
  EXPECT_NE(guest.read(link).error, 0);
  EXPECT_NE(guest.write(link, 0, "x"), 0);
  EXPECT_NE(guest.ask(FUSE_SETATTR, link, fuse_setattr_in{.valid = FATTR_MODE}).error, 0);
  EXPECT_EQ(guest.ask(FUSE_SETATTR, link, fuse_setattr_in{.valid = FATTR_MTIME}).error, 0);
  EXPECT_EQ(guest.create("file"), 0);
  EXPECT_EQ(guest.ask(FUSE_LINK, kTop, fuse_link_in{link}, "second"s).error, 0);
  EXPECT_TRUE(std::filesystem::is_symlink(files / "second"));
  const NodeId folder = guest.find(kTop, "folder");
  EXPECT_EQ(guest.ask(FUSE_LOOKUP, folder, "outside"s).error, ENOTDIR);
  EXPECT_EQ(guest.ask(FUSE_READDIR, folder, fuse_read_in{.size = 4096}).error, ENOTDIR);

  const Node secret = must(Node::at(must(Fd::open(outside, O_PATH))));
  EXPECT_EQ(guest.read(secret.id).error, ESTALE);
  EXPECT_EQ(guest.ask(FUSE_LINK, kTop, fuse_link_in{secret.id}, "stolen"s).error, ESTALE);
  EXPECT_EQ(must(read_file(outside)), "secret");
  EXPECT_NE(secret.status.st_mtime, 0);
}

TEST_F(VolumeSession, AFolderThatIsMovedOutOrSwappedForALinkIsGone) {
  must(make_folders(files / "a"));
  must(write_file(files / "a/outside", "plain"));
  FuseGuest guest(mount());
  const NodeId folder = guest.find(kTop, "a");
  ASSERT_NE(guest.find(folder, "outside"), 0);
  std::filesystem::rename(files / "a", work / "a");
  std::filesystem::create_symlink(work / "a", files / "a");
  EXPECT_EQ(guest.ask(FUSE_LOOKUP, folder, "outside"s).error, ESTALE);
}

TEST_F(VolumeSession, NoDeviceOrSetIdFileAppearsAndNoFifoIsOpened) {
  FuseGuest guest(mount());
  for (const std::uint32_t type : {S_IFCHR, S_IFBLK})
    EXPECT_EQ(guest.ask(FUSE_MKNOD, kTop, fuse_mknod_in{type | 0666, 259, 0, 0}, "d"s).error,
              EPERM);
  const NodeId file = guest.create("f", 06755);
  EXPECT_EQ(
      guest.ask(FUSE_SETATTR, file, fuse_setattr_in{.valid = FATTR_MODE, .mode = 06711}).error, 0);
  EXPECT_EQ(static_cast<int>(std::filesystem::status(files / "f").permissions()), 0711);
  EXPECT_EQ(guest.ask(FUSE_RENAME2, kTop, fuse_rename2_in{kTop, 4, 0}, "f"s, "g"s).error, EINVAL);

  must(write_file(files / "owners", ""));
  ASSERT_EQ(::chmod((files / "owners").c_str(), 04755), 0);
  EXPECT_EQ(guest.write(guest.find(kTop, "owners"), 0, "x"), 0);
  EXPECT_EQ(static_cast<int>(std::filesystem::status(files / "owners").permissions()), 0755);

  ASSERT_EQ(guest.ask(FUSE_MKNOD, kTop, fuse_mknod_in{S_IFIFO | 0666, 0, 0, 0}, "p"s).error, 0);
  EXPECT_EQ(guest.read(guest.find(kTop, "p")).error, EINVAL);
}

TEST_F(VolumeSession, ReadOnlyIsTheHostsRule) {
  must(write_file(files / "f", "kept"));
  FuseGuest guest(mount(true));
  const NodeId file = guest.find(kTop, "f");
  EXPECT_EQ(guest.read(file).body, "kept");
  EXPECT_EQ(guest.ask(FUSE_OPEN, file, fuse_open_in{O_RDWR, 0}).error, EROFS);
  for (const std::uint32_t opcode :
       {FUSE_SETATTR, FUSE_SYMLINK, FUSE_MKNOD, FUSE_MKDIR, FUSE_UNLINK, FUSE_RMDIR, FUSE_RENAME,
        FUSE_RENAME2, FUSE_LINK, FUSE_WRITE, FUSE_CREATE, FUSE_FALLOCATE}) {
    EXPECT_EQ(guest.ask(opcode, kTop, "f"s, std::array<char, 200>{}).error, EROFS) << opcode;
  }
}

TEST_F(VolumeSession, TheQuotaCountsLengthsAndNamesAndOutlastsARestart) {
  limits.quota = Usage{10 * kCountedBlock, 3};
  FuseGuest guest(mount());
  const NodeId file = guest.create("f");
  EXPECT_EQ(guest.write(file, 10 * kCountedBlock, "x"), ENOSPC);
  EXPECT_EQ(
      guest.ask(FUSE_SETATTR, file, fuse_setattr_in{.valid = FATTR_SIZE, .size = 1 << 20}).error,
      ENOSPC);
  EXPECT_EQ(guest.ask(FUSE_FALLOCATE, file, fuse_fallocate_in{.length = 1 << 20}).error, ENOSPC);
  EXPECT_EQ(
      guest.ask(FUSE_FALLOCATE, file, fuse_fallocate_in{0, 0, 1 << 20, FALLOC_FL_KEEP_SIZE, 0})
          .error,
      0);
  EXPECT_EQ(must(Node::at(must(Fd::open(files / "f", O_PATH)))).status.st_blocks, 0);
  EXPECT_EQ(guest.write(file, 8 * kCountedBlock, "x"), 0);
  EXPECT_EQ(guest.ask(FUSE_LINK, kTop, fuse_link_in{file}, "second"s).error, 0);

  restart(guest, {{0, file}});
  const auto space = guest.ask(FUSE_STATFS, kTop).as<fuse_kstatfs>();
  EXPECT_EQ(std::tuple(space.blocks, space.bavail, space.files, space.ffree),
            std::tuple(10, 1, 3, 1));
  FuseGuest other(mount());
  const NodeId third = other.create("third");
  EXPECT_EQ(other.create("fourth"), 0);
  // What is open still takes up its room.
  for (const std::string& name : {"f"s, "second"s})
    ASSERT_EQ(other.ask(FUSE_UNLINK, kTop, name).error, 0);
  EXPECT_EQ(other.write(third, kCountedBlock, "x"), ENOSPC);
  guest.ask(FUSE_RELEASE, file, fuse_release_in{});
  EXPECT_EQ(other.write(third, kCountedBlock, "x"), 0);
}

TEST_F(VolumeSession, TheDisksReserveIsKept) {
  FuseGuest guest(mount());
  const NodeId file = guest.create("f");
  limits.reserve = [] { return UINT64_MAX; };
  mount();
  EXPECT_EQ(guest.write(file, 0, "x"), ENOSPC);
  EXPECT_EQ(guest.ask(FUSE_STATFS, kTop).as<fuse_kstatfs>().bavail, 0);
  EXPECT_EQ(guest.ask(FUSE_UNLINK, kTop, "f"s).error, 0);
}

TEST_F(VolumeSession, ATreeDeeperThanAnyPathIsCountedAndRemoved) {
  Fd folder = must(Fd::open(files, O_PATH));
  for (int depth = 0; depth < 3000; ++depth) {
    const Path deeper = folder.proc_path() / "deep";
    ASSERT_EQ(::mkdir(deeper.c_str(), 0700), 0);
    folder = must(Fd::open(deeper, O_PATH));
  }
  EXPECT_EQ(must(mount().folder->usage()).files, 3000);
  must(Folder::destroy_volume(home));
  EXPECT_FALSE(path_exists(home));
}

TEST_F(VolumeSession, ANumberOutlastsTheDaemonARenameAndARemoval) {
  FuseGuest guest(mount());
  const NodeId moved = guest.create("moved");
  const NodeId removed = guest.create("removed");
  const NodeId replaced = guest.create("replaced");
  for (const NodeId file : {moved, removed, replaced}) guest.write(file, 0, std::to_string(file));
  ASSERT_EQ(guest.ask(FUSE_UNLINK, kTop, "removed"s).error, 0);
  guest.session->prepare_capture();
  guest.session.reset();
  must(make_folders(files / "a/b"));
  std::filesystem::rename(files / "moved", files / "a/b/c");
  // It is likely to get the same inode.
  std::filesystem::remove(files / "replaced");
  must(write_file(files / "replaced", "another"));

  restart(guest);
  EXPECT_EQ(guest.read(moved).body, std::to_string(moved));
  EXPECT_EQ(guest.read(removed).body, std::to_string(removed));
  EXPECT_EQ(guest.read(replaced).error, ESTALE);
}

TEST_F(VolumeSession, AChangeIsMadeOnceWheneverTheDaemonDies) {
  FuseGuest guest(mount());
  const NodeId log = guest.create("log");
  std::string expected;
  for (std::size_t writes = 0; writes < 4; ++writes) {
    const auto ask_across_a_crash = [&](const auto&... request) {
      guest.put(request...);
      guest.writes_left = writes;
      best_effort(guest.serve());
      restart(guest);
      return must(guest.serve()).error;
    };
    expected += "line";
    EXPECT_EQ(ask_across_a_crash(FUSE_WRITE, log, FuseGuest::writing(0, "line", O_APPEND), "line"s),
              0);
    EXPECT_EQ(must(read_file(files / "log")), expected);
    EXPECT_EQ(ask_across_a_crash(FUSE_MKDIR, kTop, fuse_mkdir_in{0755, 0}, "a"s), 0);
    EXPECT_EQ(ask_across_a_crash(FUSE_MKDIR, kTop, fuse_mkdir_in{0755, 0}, "a"s), EEXIST);
    EXPECT_EQ(ask_across_a_crash(FUSE_CREATE, kTop, fuse_create_in{O_EXCL, 0644, 0, 0}, "b"s), 0);
    EXPECT_EQ(ask_across_a_crash(FUSE_RENAME2, kTop, fuse_rename2_in{kTop, RENAME_EXCHANGE, 0},
                                 "a"s, "b"s),
              0);
    EXPECT_EQ(ask_across_a_crash(FUSE_RENAME, kTop, fuse_rename_in{kTop}, "a"s, "c"s), 0);
    EXPECT_EQ(ask_across_a_crash(FUSE_UNLINK, kTop, "c"s), 0);
    EXPECT_EQ(ask_across_a_crash(FUSE_RMDIR, kTop, "b"s), 0);
    EXPECT_EQ(ask_across_a_crash(FUSE_RMDIR, kTop, "b"s), ENOENT);
  }
}

TEST_F(VolumeSession, LocksAreSharedAndTakenAgainAndACopyOfOneIsLost) {
  FuseGuest guest(mount());
  const NodeId file = guest.create("f");
  ASSERT_EQ(guest.lock(file, F_WRLCK).error, 0);
  ASSERT_EQ(guest.lock(file, F_UNLCK, 4, 5).error, 0);
  restart(guest, {{0, file}});

  FuseGuest other(mount());
  EXPECT_EQ(other.lock(file, F_RDLCK, 3, 3).error, EAGAIN);
  EXPECT_TRUE(other.lock(file, F_RDLCK, 6, 6, FUSE_SETLKW).later);
  EXPECT_EQ(other.lock(file, F_RDLCK, 6, 6, FUSE_GETLK).as<fuse_file_lock>().end, 9);
  EXPECT_TRUE(other.lock(file, F_WRLCK, 4, 5).has_changed);
  other.ask(FUSE_FLUSH, file, fuse_flush_in{.lock_owner = 7});

  FuseGuest child(mount());
  child.memory = guest.memory;
  child.connect(mount(), {{0, file}});
  EXPECT_FALSE(child.session->reclaim_locks());
  EXPECT_TRUE(child.ask(FUSE_WRITE, file, FuseGuest::writing(0, "x", 0), "x"s).later);
  guest.ask(FUSE_RELEASE, file, fuse_release_in{});
  EXPECT_EQ(child.write(file, 0, "x"), 0);
  EXPECT_EQ(other.lock(file, F_RDLCK).error, EAGAIN);
}

TEST_F(VolumeSession, AGuestHoldsABoundedNumberOfDescriptors) {
  FuseGuest guest(mount());
  const std::size_t before = must(list_folder("/proc/self/fd")).size();
  for (std::size_t count = 0; count < Allowance::kMost; ++count)
    ASSERT_EQ(guest.write(guest.create(std::to_string(count)), 0, "x"), 0);
  EXPECT_LE(must(list_folder("/proc/self/fd")).size(), before + Allowance::kMost + 1);
}

TEST_F(VolumeSession, AFileThatIsNotHeldGivesUpItsRoomWhenItIsRemoved) {
  FuseGuest guest(mount());
  for (std::size_t count = 0; count < Allowance::kMost / 2; ++count)
    ASSERT_NE(guest.create(std::to_string(count)), 0);
  ASSERT_EQ(guest.write(guest.create("further"), 0, "x"), 0);
  ASSERT_EQ(guest.ask(FUSE_UNLINK, kTop, "further"s).error, 0);
  for (const std::string& number : must(list_folder("/proc/self/fd"))) {
    std::error_code closed;
    EXPECT_NE(std::filesystem::read_symlink("/proc/self/fd/" + number, closed).filename(),
              "further (deleted)");
  }
}

TEST_F(VolumeSession, AGuestCanLockAFileWhenAnotherHasTakenAllThatItCan) {
  rlimit usual{};
  ASSERT_EQ(::getrlimit(RLIMIT_NOFILE, &usual), 0);
  const rlimit tight{1024, usual.rlim_max};
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &tight), 0);
  FuseGuest greedy(mount());
  for (int count = 0; count < 200; ++count) greedy.create(std::to_string(count));
  EXPECT_EQ(greedy.lock(greedy.create("last"), F_WRLCK).error, ENOLCK);
  FuseGuest other(mount());
  EXPECT_EQ(other.lock(other.create("database"), F_WRLCK).error, 0);
  EXPECT_EQ(::setrlimit(RLIMIT_NOFILE, &usual), 0);
}

TEST_F(VolumeSession, TheRoomThatAFolderKeepsForNamesCounts) {
  limits.quota = Usage{40 * kCountedBlock, 1000};
  FuseGuest guest(mount());
  const NodeId file = guest.create("f");
  const auto name = [](int number) { return fmt::format("{:0250}", number); };
  std::uint64_t on_disk = 0;
  for (int round = 0; round < 10; ++round) {
    const NodeId folder = guest.ask(FUSE_MKDIR, kTop, fuse_mkdir_in{0755, 0}, name(round))
                              .as<fuse_entry_out>()
                              .nodeid;
    if (folder == 0) break;
    for (int count = 0; count < 200; ++count) {
      guest.ask(FUSE_LINK, kTop, fuse_link_in{file}, "new"s);
      guest.ask(FUSE_RENAME, kTop, fuse_rename_in{folder}, "new"s, name(count));
      guest.ask(FUSE_LINK, folder, fuse_link_in{file}, name(count + 200));
    }
    for (int count = 0; count < 400; ++count) guest.ask(FUSE_UNLINK, folder, name(count));
    on_disk += must(Node::at(must(Fd::open(files / name(round), O_PATH)))).status.st_blocks * 512;
  }
  EXPECT_LE(on_disk, 48 * kCountedBlock);
  const std::uint64_t kept_up = must(mount().folder->usage()).bytes;
  restart(guest);
  EXPECT_EQ(must(mount().folder->usage()).bytes, kept_up);
  ASSERT_EQ(guest.ask(FUSE_RMDIR, kTop, name(0)).error, 0);
  EXPECT_EQ(guest.write(file, 0, "x"), 0);
}

TEST_F(VolumeSession, ADownloadKeepsItsFileInTheQuota) {
  must(write_file(files / "f", "old"));
  const std::shared_ptr<Folder> folder = mount().folder;
  const Content content(folder, home);
  std::unique_ptr<HeldFile> download = must(HeldFile::open(folder, content, "f"));
  must(content.remove("f", false));
  EXPECT_EQ(must(content.used()), kCountedBlock);
  EXPECT_EQ(must(download->file().read_all(10)), "old");
  download.reset();
  EXPECT_EQ(must(content.used()), 0);
}

TEST_F(VolumeSession, NoTransferKeepsOrTakesRoomInARemovedVolume) {
  limits.quota = Usage{10 * kCountedBlock, 10};
  must(write_file(files / "f", "old"));
  std::filesystem::create_hard_link(outside, files / "owners");
  const std::shared_ptr<Folder> folder = mount().folder;
  const Content content(folder, home);
  const std::unique_ptr<HeldFile> download = must(HeldFile::open(folder, content, "f"));
  const std::unique_ptr<NewFile> upload = must(content.write("g", {}));
  const std::string piece(kCountedBlock, 'x');
  must(upload->append(piece));
  must(Folder::destroy_volume(home));
  EXPECT_FALSE(upload->append(piece));
  EXPECT_EQ(must(download->file().size()), 0);
  EXPECT_EQ(must(read_file(outside)), "secret");
}

}  // namespace
}  // namespace unclone::volume
