// Real servers, through the kernel, with the test in the place of a VMM.
#include "disk/disk.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <list>
#include <random>
#include <thread>

#include "base/io/file.h"
#include "base/io/wait.h"
#include "base/text/units.h"
#include "delta/merge.h"
#include "disk/server/orders.h"
#include "disk/server_process.h"
#include "jail/whereabouts.h"
#include "support/stacks.h"

namespace unclone::disk {
namespace {

constexpr std::uint64_t kTestDiskSize = 3 * kMiB;

/// A disk, and the bytes that it should have.
struct DiskInUse {
  DiskInUse(const Path& work, const delta::Stack& content, std::uint64_t size = kTestDiskSize)
      : disk(must(Disk::create(folder, {.size = size, .work = work, .lasts = true}))),
        attachment(disk->take_attachment()),
        file(must(Fd::open(attachment.file.proc_path(), O_RDWR))),
        bytes(content_of(content)) {
    bytes.resize(size);
    must(disk->fill(content));
    must(disk->sync());
  }

  void write(std::uint64_t offset, const std::string& data) {
    must(file.write_at(offset, data));
    bytes.replace(offset, data.size(), data);
  }

  bool reads_right(Extent range) const {
    std::string got(range.length, '?');
    got.resize(must(file.read_at(range.offset, got)));
    return got == bytes.substr(range.offset, range.length);
  }

  /// As a new daemon would. The old one's Disk is kept, since it owns the process.
  void adopt(const Path& work) {
    earlier.push_back(std::exchange(disk, must(Disk::open(folder, work))));
  }

  Path deltas() const { return folder / "deltas"; }
  pid_t server() const { return jail::noted_process(deltas()).value(); }

  WorkFolder folder = test_folder();
  std::list<std::unique_ptr<Disk>> earlier;
  std::unique_ptr<Disk> disk;
  Attachment attachment;
  Fd file;
  std::string bytes;
};

class ServedDisks : public testing::Test {
 protected:
  void SetUp() override {
    if (const auto obstacle = obstacle_to_serving(work, {})) {
      // Where the host has all that it takes, the fault is ours.
      ASSERT_FALSE(::geteuid() == 0 && obstacle->find("FUSE") == std::string::npos &&
                   obstacle->find("/dev/fuse") == std::string::npos)
          << *obstacle;
      GTEST_SKIP() << *obstacle;
    }
  }

  const WorkFolder place = test_folder();
  const Path work = place / "work";
};

TEST_F(ServedDisks, KeepTheirBytesThroughSealsMergesForksAdoptionsAndKills) {
  std::mt19937 random(19);  // NOLINT(cert-msc*,bugprone-random-*): the same cases each time
  const auto some_range = [&] {
    const std::uint64_t unit = random() % 4 == 0 ? 1 : kPageSize;
    const std::uint64_t offset = random() % kTestDiskSize / unit * unit;
    const std::uint64_t most = random() % 4 == 0 ? 2 * kMiB : 64 * kKiB;
    return Extent{offset, std::min(kTestDiskSize - offset, (1 + (random() % most / unit)) * unit)};
  };
  auto vm = std::make_unique<DiskInUse>(work, delta::Stack());
  std::vector<std::pair<delta::Stack, std::string>> captures;
  for (int step = 0; step < 400; ++step) {
    const Extent range = some_range();
    const auto choice = random() % 24;
    if (choice < 3) {
      delta::Stack sealed = must(vm->disk->seal(false));
      if (const std::size_t depth = sealed.deltas.size(); depth > 4) {
        sealed = must(delta::merge(sealed, random() % 3, depth - (random() % 2),
                                   std::bind_front(delta::Delta::on_disk, work)));
        vm->write(range.offset, vm->bytes.substr(range.offset, range.length));
        must(vm->disk->replace(sealed));
      }
      captures.emplace_back(sealed, vm->bytes);
    } else if (choice == 3 && !captures.empty()) {
      vm = std::make_unique<DiskInUse>(work, captures[random() % captures.size()].first);
    } else if (choice == 4) {
      vm->adopt(work);
    } else if (choice == 5) {
      ::kill(vm->server(), SIGKILL);
      auto next = std::make_unique<DiskInUse>(work, must(recover(vm->folder, work)));
      ASSERT_TRUE(next->bytes == vm->bytes) << step;
      vm = std::move(next);
    } else if (choice == 6) {
      ASSERT_TRUE(content_of(must(vm->disk->seal(true))) == vm->bytes) << step;
    } else if (choice == 7) {
      must(vm->file.sync());
    } else {
      vm->write(range.offset,
                std::string(range.length, static_cast<char>(choice < 12 ? 0 : random())));
    }
    ASSERT_TRUE(vm->reads_right(some_range())) << step;
  }
  for (const auto& [stack, bytes] : captures) EXPECT_TRUE(content_of(stack) == bytes);
}

TEST_F(ServedDisks, ShareTheirDeltasAndCopyNothing) {
  DiskInUse parent(work, {});
  parent.write(0, std::string(kMiB, 'p'));
  EXPECT_GE(parent.disk->usage().unsealed, kMiB);
  const delta::Stack sealed = must(parent.disk->seal(false));
  EXPECT_EQ(must(parent.disk->seal(false)).deltas, sealed.deltas);

  DiskInUse child(work, sealed, 2 * kTestDiskSize);
  const std::string name = sealed.deltas.at(0)->id.text;
  EXPECT_TRUE(std::filesystem::equivalent(parent.deltas() / name, child.deltas() / name));
  const Usage usage = child.disk->usage();
  EXPECT_EQ(std::tuple(usage.used, usage.shared, usage.unsealed), std::tuple(kMiB, kMiB, 0));
  child.write(kMiB - 1, std::string(kTestDiskSize, 'c'));
  EXPECT_TRUE(child.reads_right({0, 8 * kMiB}));
  EXPECT_TRUE(parent.reads_right({0, 8 * kMiB}));
  child.adopt(work);
  EXPECT_EQ(child.disk->sealed().deltas, sealed.deltas);
}

TEST_F(ServedDisks, GiveBackOnlyWhatWasNotWrittenSinceTheMark) {
  DiskInUse vm(work, {});
  vm.write(0, std::string(kMiB, 'a'));
  must(vm.disk->seal(false));
  vm.write(kMiB, std::string(kMiB, 'b'));
  const Extents data = must(vm.disk->mark());
  EXPECT_EQ(data, (Extents{{0, 2 * kMiB}}));
  vm.write(kPageSize, std::string(kPageSize, 'c'));
  must(vm.disk->discard(data));
  vm.bytes.assign(kTestDiskSize, '\0').replace(kPageSize, kPageSize, kPageSize, 'c');
  EXPECT_TRUE(vm.reads_right({0, kTestDiskSize}));
  EXPECT_LT(vm.disk->usage().unsealed, 64 * kKiB);
  EXPECT_EQ(must(vm.disk->mark()), (Extents{{kPageSize, kPageSize}}));
  EXPECT_EQ(must(vm.disk->seal(false)).data_size(), kPageSize);
  must(vm.disk->discard(data));
  EXPECT_TRUE(vm.reads_right({0, kTestDiskSize}));
}

TEST_F(ServedDisks, AreAdoptedInTheMiddleOfASeal) {
  DiskInUse vm(work, {});
  vm.write(0, "sealed");
  const std::string list = must(read_file(vm.deltas() / "list"));
  const std::vector<std::string_view> lines = split(list, '\n');
  const std::array<Fd, 2> files = {must(Fd::open(vm.deltas() / lines.at(1), O_RDONLY)),
                                   must(Fd::open(vm.deltas() / lines.at(2), O_RDWR))};
  must(ServerProcess(vm.deltas()).order(fmt::format("{}{}", orders::kSeal, lines[2]), files));
  vm.write(kMiB, "later");
  vm.adopt(work);
  EXPECT_EQ(vm.disk->sealed().deltas.at(0)->id.text, lines[1]);
  EXPECT_TRUE(content_of(must(vm.disk->seal(false))) == vm.bytes);
}

TEST_F(ServedDisks, AnswerManyThreadsWhileTheyAreSealed) {
  DiskInUse vm(work, {});
  std::atomic<bool> is_over = false;
  std::atomic<int> wrong = 0;
  std::list<std::jthread> threads;
  for (std::uint64_t number = 0; number < 24; ++number) {
    threads.emplace_back([&, number] {
      // Neighbours share a block.
      std::string got(40'000, '\0');
      for (char letter = 0; !is_over; letter = static_cast<char>((letter + 1) % 3)) {
        const std::string data(got.size(), letter);
        const std::uint64_t offset = number * got.size();
        if (!vm.file.write_at(offset, data) || !vm.file.read_at(offset, got) || got != data)
          ++wrong;
      }
    });
  }
  for (int round = 0; round < 10; ++round)
    EXPECT_TRUE(vm.disk->seal(false).and_then(
        [&](const delta::Stack& sealed) { return vm.disk->replace(sealed); }));
  is_over = true;
  threads.clear();
  EXPECT_EQ(wrong, 0);
}

TEST_F(ServedDisks, KeepTheirSize) {
  DiskInUse vm(work, {});
  EXPECT_EQ(must(vm.file.size()), kTestDiskSize);
  must(vm.file.resize(kTestDiskSize));
  EXPECT_FALSE(vm.file.resize(0));
  EXPECT_FALSE(vm.file.resize(2 * kTestDiskSize));
  EXPECT_FALSE(vm.file.write_at(kTestDiskSize, "into the map"));
  EXPECT_TRUE(content_of(must(vm.disk->seal(false))) == vm.bytes);
}

TEST_F(ServedDisks, EndWithTheirLastDescriptor) {
  DiskInUse vm(work, {});
  EXPECT_FALSE(wait_readable(vm.attachment.lifeline, 0s, "the server's end"));
  vm.file = Fd();
  vm.attachment.file = Fd();
  must(wait_readable(vm.attachment.lifeline, 30s, "the server's end"));
  EXPECT_FALSE(vm.disk->has_failed());
}

TEST_F(ServedDisks, LetNobodyWaitForAServerThatIsEnded) {
  DiskInUse vm(work, {});
  ::kill(vm.server(), SIGSTOP);
  const std::jthread writer([&] {
    while (vm.file.write_at(0, "x")) {
    }
  });
  EXPECT_EQ(vm.disk->usage().size, kTestDiskSize);
  end_server(vm.folder.path());
  EXPECT_TRUE(vm.disk->has_failed());
  EXPECT_THAT(complaint(vm.disk->sync()), HasSubstr("the disk's server has ended"));
}

TEST_F(ServedDisks, DoNotTurnIntoPlainOnesWhenAServerFailsToStart) {
  const DiskInUse first(work, {});
  const WorkFolder folder = test_folder();
  must(make_folders(folder / "deltas" / "orders"));
  EXPECT_THAT(complaint(Disk::create(folder, {.size = kMiB, .work = work})), HasSubstr("orders"));
}

TEST(PlainDisk, TakesAndGivesTheSameStacks) {
  const WorkFolder work = test_folder();
  const WorkFolder folder = test_folder();
  const Fd source = must(make_memory_file("disk", kMiB));
  must(source.write_at(5, "content"));
  const delta::Stack content =
      must(delta::stack_of_file(must(Fd::open(source.proc_path(), O_RDONLY))));
  const auto disk =
      must(Disk::create(folder, {.size = 2 * kMiB, .work = work / "work", .plain = true}));
  EXPECT_FALSE(disk->is_served());
  must(disk->fill(content));
  const std::string expected = content_of(content) + std::string(kMiB, '\0');
  EXPECT_TRUE(content_of(must(disk->seal(false))) == expected);
  EXPECT_TRUE(content_of(must(recover(folder, work / "work"))) == expected);
}

}  // namespace
}  // namespace unclone::disk
