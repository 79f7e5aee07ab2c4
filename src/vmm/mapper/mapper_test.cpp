#include "vmm/mapper/mapper.h"

#include <fcntl.h>

#include <future>
#include <random>

#include "base/io/wait.h"
#include "base/text/units.h"
#include "support/testing.h"
#include "vmm/celled_vm.h"

namespace unclone::vmm::mapper {
namespace {

constexpr std::uint64_t kTestMemory = 16 * kMiB;
constexpr std::uint64_t kFreedBlock = 2 * kMiB;

/// Does to its memory what VMMs do. Each line is a statement, and is answered with an errno.
constexpr const char* kStandIn = R"(
import ctypes, mmap, os, sys
libc = ctypes.CDLL(None, use_errno=True)
def call(*arguments):
    if libc.syscall(*map(ctypes.c_long, arguments)) == -1:
        raise OSError(ctypes.get_errno(), "")
image = os.open("/proc/self/fd/6", os.O_RDWR)
memory = mmap.mmap(image, 0, mmap.MAP_PRIVATE)
start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
def store(at, size, letter): memory[at:at + size] = bytes([letter]) * size
def look(at, size, _): memory[at:at + size]
def receive(at, size, letter):
    source = os.memfd_create("")
    os.write(source, bytes([letter]) * size)
    os.preadv(source, [memoryview(memory)[at:at + size]], 0)
    os.close(source)
def drop(at, size, _): memory.madvise(mmap.MADV_DONTNEED, at, size)
def swap(at, size, _): memory.madvise(21, at, size)
def map_zeros(at, size, _): call(9, start + at, size, 3, 0x32, -1, 0)
def punch(at, size, _): call(285, image, 3, at, size); drop(at, size, _)
for line in sys.stdin:
    try:
        exec(line)
        os.write(1, b"\0")
    except OSError as error:
        os.write(1, bytes([error.errno]))
)";

VerifiedImage image_of(std::string_view content) {
  return must(VerifiedImage::assemble(
      content.size(), [&](const PieceSink& sink) { return for_each_nonzero(0, content, sink); }));
}

class StandIn final : public CelledVm {
 public:
  static std::unique_ptr<StandIn> start(const WorkFolder& folder, const VerifiedImage& image,
                                        std::optional<Kind> kind) {
    Pipe orders = must(Pipe::create());
    Pipe answers = must(Pipe::create());
    const Command command{
        .arguments = {"/usr/bin/python3", "-S", "-c", kStandIn},
        .descriptors = {{0, orders.read_end.get()}, {1, answers.write_end.get()}}};
    auto vm = std::make_unique<StandIn>(
        folder.path(), must(start_cell(folder, {.confinement = std::nullopt}, image, command,
                                       {.folder = folder.path()}, kind)));
    vm->orders_ = std::move(orders.write_end);
    vm->answers_ = std::move(answers.read_end);
    vm->run("pass");
    must(vm->reconnect());
    return vm;
  }

  StandIn(Path folder, jail::Cell cell) : CelledVm(std::move(folder), std::move(cell)) {}

  int run(const std::string& statement) {
    must(orders_.write_all(statement + "\n"));
    must(wait_readable(answers_, 60s, "the stand-in"));
    char answer = -1;
    EXPECT_EQ(::read(answers_.get(), &answer, 1), 1);
    return answer;
  }

  void act(std::string_view action, Extent place, char letter = 0) {
    EXPECT_EQ(run(fmt::format("{}({}, {}, {})", action, place.offset, place.length, int{letter})),
              0);
  }

  /// Copies them from the VMM to the same place in `copy`.
  void copy_to(std::string& copy, Extents pages) {
    must(must(read_pages(std::move(pages))).for_each([&](std::uint64_t at, std::string_view bytes) {
      copy.replace(at, bytes.size(), bytes);
      return Result<void>();
    }));
  }

  Result<void> reconnect() override {
    TRY(settle());
    const VerifiedImage mapped = TRY(image());
    found_memory(TRY(GuestMemory::find(pid(), mapped.size())).regions(), mapped.data());
    std::optional<Mapper> found = TRY(Mapper::connect(folder(), cell().process()));
    return found ? std::move(*found).describe(memory()) : Result<void>();
  }

  Result<void> load(const Machine&, const Restore&) override { return {}; }
  Result<std::unique_ptr<Line>> dial() override { return nullptr; }
  Result<void> announce_disk_size(std::uint64_t) override { return {}; }
  Result<void> pause() override { return {}; }
  Result<void> resume() override { return {}; }
  bool waits_for_disk() override { return false; }
  Result<std::string> save_devices() override { return {}; }

 protected:
  Result<void> finish_disk_reads() override { return {}; }

 private:
  Fd orders_;
  Fd answers_;
};

class WithMapper : public testing::TestWithParam<Kind> {
 protected:
  void SetUp() override {
    for (const Result<void>& able : {check_host(), WriteTracker::check_host()}) {
      if (!able) GTEST_SKIP() << able.error().message;
    }
    content_.replace(0, kTestMemory / 2, kTestMemory / 2, 'i');
    vm_ = StandIn::start(folder_, image_of(content_), GetParam());
  }

  void free_block(std::uint64_t offset) {
    vm_->act(GetParam() == Kind::qemu ? "punch" : "map_zeros", {offset, kFreedBlock});
    content_.replace(offset, kFreedBlock, kFreedBlock, '\0');
  }

  Extents written() { return must(vm_->take_written()).value(); }

  WorkFolder folder_ = test_folder();
  /// What the memory should hold.
  std::string content_ = std::string(kTestMemory, '\0');
  std::unique_ptr<StandIn> vm_;
};

TEST_P(WithMapper, ACopyOfWhatIsReportedStaysExactWhateverHappensAndWheneverItIsRead) {
  std::mt19937 random(20270101);  // NOLINT(cert-msc*,bugprone-random-*): the same cases each time
  std::string copy = content_;
  Extents pending;
  for (int step = 0; step < 3000; ++step) {
    // Few places, so that the same pages meet many fates.
    const std::uint64_t block = (1 + (random() % 6)) * kFreedBlock;
    const Extent place{block + (random() % 48 * kPageSize), (1 + (random() % 3)) * kPageSize};
    const char letter = static_cast<char>('a' + (random() % 26));
    const std::uint64_t choice = random() % 100;
    if (choice < 40) {
      if (choice < 30) {
        vm_->act(choice < 20 ? "store" : "receive", place, letter);
      } else {
        must(vm_->write_memory(place.offset, std::string(place.length, letter)));
      }
      content_.replace(place.offset, place.length, place.length, letter);
    } else if (choice < 50) {
      vm_->act(choice < 45 ? "look" : "swap", place);
    } else if (choice < 62) {
      free_block(block);
    } else if (choice < 77) {
      pending = unite(pending, written());
    } else if (choice < 80) {
      pending = unite(pending, must(vm_->changed_extents()));
    } else if (choice < 93) {
      vm_->copy_to(copy, std::exchange(pending, {}));
    } else {
      vm_->copy_to(copy, unite(std::exchange(pending, {}), written()));
      ASSERT_TRUE(copy == content_) << "at step " << step;
      if (choice == 99) {
        must(vm_->remap(image_of(content_)));
        ASSERT_EQ(must(vm_->changed_extents()), Extents());
      }
    }
  }
  vm_->copy_to(copy, {{0, kTestMemory}});
  EXPECT_TRUE(copy == content_);
}

TEST_P(WithMapper, AWriteFromAnotherThreadIsNotReportedBeforeItsBytesAreThere) {
  const Extent place{0, 4 * kMiB};
  const Extents last_page = {{place.end() - kPageSize, kPageSize}};
  std::string copy = content_;
  for (char letter = 'A'; letter <= 'Z'; ++letter) {
    const std::string bytes(place.length, letter);
    auto write = std::async(std::launch::async, [&] { must(vm_->write_memory(0, bytes)); });
    for (bool has_ended = false; !has_ended;) {
      has_ended = write.wait_for(0s) == std::future_status::ready;
      vm_->copy_to(copy, overlap(written(), last_page));
    }
    write.get();
    ASSERT_EQ(copy[place.end() - 1], letter);
  }
}

TEST_P(WithMapper, OnlyWhatHasChangedIsReportedAndOnlyOnce) {
  const Extents first = {{kPageSize, kPageSize}, {12 * kMiB, 2 * kPageSize}};
  for (const Extent& run : first) vm_->act("store", run, 'w');
  vm_->act("look", {0, kTestMemory});
  EXPECT_EQ(written(), first);
  vm_->act("look", {0, kTestMemory});
  EXPECT_EQ(written(), Extents());
  vm_->act("receive", {12 * kMiB, kPageSize}, 'r');
  EXPECT_EQ(written(), (Extents{{12 * kMiB, kPageSize}}));

  for (const std::uint64_t block : {2, 10, 12}) free_block(block * kMiB);
  EXPECT_EQ(written(), (Extents{{2 * kMiB, kFreedBlock}, first.back()}));
  EXPECT_EQ(written(), Extents());
}

TEST_P(WithMapper, APageThatBecomesTheKernelsPageOfZerosIsReportedIfItHasHeldData) {
  const Extent page{12 * kMiB, kPageSize};
  free_block(page.offset);
  vm_->act("store", page, 'w');
  EXPECT_EQ(written(), Extents{page});
  vm_->act("store", page, '\0');
  // These leave what the split of a huge page does, on a host without huge pages too.
  vm_->act("drop", page);
  vm_->act("look", {page.offset, 2 * kPageSize});
  EXPECT_EQ(written(), Extents{page});
  EXPECT_EQ(written(), Extents());
}

TEST_P(WithMapper, ALaterOwnerFindsTheNewImageAndAllThatDiffersFromIt) {
  const VerifiedImage image = image_of(content_);
  must(vm_->remap(image));
  vm_->act("store", {0, kPageSize}, 'w');
  free_block(kFreedBlock);
  const Extents changed = written();
  must(vm_->reconnect());
  EXPECT_EQ(written(), changed);
  EXPECT_TRUE(
      std::filesystem::equivalent(must(vm_->image()).file().proc_path(), image.file().proc_path()));
}

TEST_P(WithMapper, AnImageOfAnotherSizeIsRefusedAndNothingIsLost) {
  vm_->act("store", {0, kPageSize}, 'w');
  EXPECT_THAT(complaint(vm_->remap(image_of("short"))), HasSubstr("another size"));
  EXPECT_EQ(must(vm_->read_pages({{0, kPageSize}})).bytes()[0], 'w');
}

TEST_P(WithMapper, TheVmmCanMakeNoUserfaultfdAndPunchesOtherFilesAsEver) {
  const std::string make_userfaultfd = "call(323, 1)";
  EXPECT_EQ(vm_->run(make_userfaultfd), ENOSYS);
  EXPECT_EQ(vm_->run("f = os.memfd_create(''); os.write(f, b'x' * 4096); call(285, f, 3, 0, 4096); "
                     "os.write(1, os.pread(f, 1, 0)); sys.exit()"),
            0);

  const WorkFolder folder = test_folder();
  const std::unique_ptr<StandIn> plain = StandIn::start(folder, image_of(content_), std::nullopt);
  EXPECT_EQ(plain->run(make_userfaultfd), 0);
  EXPECT_EQ(must(plain->take_written()), std::nullopt);
  EXPECT_THAT(complaint(plain->remap(image_of(content_))), HasSubstr("no mapper"));
}

INSTANTIATE_TEST_SUITE_P(EachKind, WithMapper, testing::Values(Kind::qemu, Kind::firecracker));

}  // namespace
}  // namespace unclone::vmm::mapper
