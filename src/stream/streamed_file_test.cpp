#include "stream/streamed_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <thread>

#include "base/io/file.h"
#include "base/io/wait.h"
#include "base/process/child.h"
#include "base/process/environment.h"
#include "stream/runs.h"
#include "stream/server.h"
#include "support/testing.h"

namespace unclone::stream {
namespace {

constexpr std::uint64_t kStreamSize = 8 * kMiB;
constexpr std::uint64_t kStreamChunk = 64 * kKiB;
constexpr Extent kStreamData{kMiB, 4 * kMiB};
constexpr const char* kServerVariable = "UNCLONE_TEST_STREAM_SERVER";

/// What a test and its server share.
struct StoreControls {
  std::atomic<std::uint64_t> fetched;
  std::atomic<int> failures;
  std::atomic<bool> released;
  std::atomic<bool> broken;
  std::atomic<bool> silent;
  std::atomic<bool> stalled;
  bool no_source;
  bool allow_shared_mappings;
  bool no_delay;
  Extent first;
};

StoreControls* map_controls(int file) {
  return static_cast<StoreControls*>(
      ::mmap(nullptr, kPageSize, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
}

char streamed_byte(std::uint64_t offset) {
  const bool is_data = offset >= kStreamData.offset && offset < kStreamData.end();
  return static_cast<char>(is_data ? 1 + (offset / kPageSize % 127) : 0);
}

std::string streamed_bytes(Extent extent) {
  std::string bytes;
  for (auto at = extent.offset; at < extent.end(); at += kPageSize) {
    bytes.append(kPageSize, streamed_byte(at));
  }
  return bytes;
}

Result<Source> controlled_source(StoreControls* controls) {
  if (controls->no_source) return fail(Fault::denied, "the key is wrong");
  const std::shared_ptr<StoreControls> store(controls, [](auto* it) { it->released = true; });
  const auto fetch = [store](Extent extent, const PieceSink& sink) -> Result<void> {
    while (store->stalled) TRY(back_off(1ms));
    if (store->silent) return {};
    if (store->broken) {
      ++store->failures;
      return fail(Fault::timeout, "the store is down");
    }
    const Extent chunks = widen(extent, kStreamChunk);
    store->fetched += chunks.length;
    return sink(chunks.offset, streamed_bytes(chunks));
  };
  return Source{.size = kStreamSize,
                .data = {kStreamData},
                .fetch = fetch,
                .chunk_size = kStreamChunk,
                .first = {controls->first},
                .delay = controls->no_delay ? 0h : 1h,
                .retry_pause = 5ms};
}

/// The server is this program again, caught before `main` while it has one thread.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const bool kIsNoStreamServer = [] {
  if (!variable(kServerVariable)) return true;
  StoreControls* const controls = map_controls(4);
  serve(Fd(3), {"unclone-test", !controls->allow_shared_mappings},
        [&] { return controlled_source(controls); });
}();

class StreamedFile : public testing::Test {
 protected:
  using Mapping = std::shared_ptr<char>;

  void SetUp() override {
    ASSERT_TRUE(kIsNoStreamServer);
    if (const Result<void> able = check_host(); !able) GTEST_SKIP() << able.error().message;
  }
  void TearDown() override { ::munmap(store, kPageSize); }

  Fd spawn() {
    std::array<int, 2> ends{};
    EXPECT_EQ(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), 0);
    const Fd theirs(ends[1]);
    server.emplace(must(Child::spawn({.arguments = {"/proc/self/exe"},
                                      .environment = {std::string(kServerVariable) + "=1"},
                                      .descriptors = {{2, 2}, {3, ends[1]}, {4, shared.get()}}})));
    return Fd(ends[0]);
  }
  Fd start() { return must(receive(spawn(), 20s)); }

  /// Maps the file as QEMU does.
  static Mapping map(const Fd& file) {
    const Fd again = must(Fd::open(file.proc_path(), O_RDWR));
    void* const at =
        ::mmap(nullptr, kStreamSize, PROT_READ | PROT_WRITE, MAP_PRIVATE, again.get(), 0);
    if (at == MAP_FAILED) throw std::runtime_error("cannot map the file");
    ::madvise(at, kStreamSize, MADV_HUGEPAGE);
    return {static_cast<char*>(at), [](char* it) { ::munmap(it, kStreamSize); }};
  }

  static bool is_whole(const Mapping& memory) {
    return std::string_view(memory.get(), kStreamSize) == streamed_bytes({0, kStreamSize});
  }

  static Result<std::size_t> read_page(const Fd& file, std::uint64_t offset) {
    std::string page(kPageSize, '\0');
    return file.read_at(offset, page);
  }

  static bool eventually(const std::function<bool()>& holds) {
    for (const Deadline deadline = 20s; !deadline.passed(); must(back_off(2ms))) {
      if (holds()) return true;
    }
    return false;
  }

  static void expect_no_write(const Fd& file, const Mapping& memory) {
    const Fd writable = must(Fd::open(file.proc_path(), O_RDWR));
    EXPECT_FALSE(writable.write_at(kMiB, "changed"));
    EXPECT_FALSE(writable.resize(0));
    EXPECT_FALSE(Fd::open(file.proc_path(), O_RDWR | O_TRUNC));
    EXPECT_NE(::fallocate(writable.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, kMiB, kMiB),
              0);
    EXPECT_TRUE(is_whole(memory));
  }

  Fd shared = must(make_memory_file("controls", kPageSize));
  StoreControls* store = map_controls(shared.get());
  std::optional<Child> server;
};

TEST_F(StreamedFile, AFaultFetchesOnlyItsChunkAndAHoleNothing) {
  const Fd file = start();
  const Mapping memory = map(file);
  EXPECT_EQ(memory.get()[kMiB - 1], 0);
  EXPECT_EQ(store->fetched, 0U);
  for (auto at = 2 * kMiB; at < (2 * kMiB) + kStreamChunk; at += kPageSize) {
    EXPECT_EQ(memory.get()[at], streamed_byte(at));
  }
  EXPECT_EQ(store->fetched, kStreamChunk);
  EXPECT_EQ(must(status_of(file)).arrived, kStreamChunk);
}

TEST_F(StreamedFile, RacingReadersAndTheBackgroundFetchEachChunkOnce) {
  store->no_delay = true;
  store->stalled = true;
  const Fd file = start();
  {
    std::vector<std::jthread> readers;
    for (const Mapping& memory : {map(file), map(file), map(file)}) {
      readers.emplace_back([memory] { EXPECT_TRUE(is_whole(memory)); });
    }
    store->stalled = false;
  }
  EXPECT_EQ(store->fetched, kStreamData.length);
}

TEST_F(StreamedFile, OnlyTheFirstExtentsComeBeforeTheDelayAndTheyReachThePageCache) {
  store->first = {kMiB, kStreamChunk};
  const Fd file = start();
  void* const at = ::mmap(nullptr, kPageSize, PROT_READ, MAP_PRIVATE, file.get(), kMiB);
  EXPECT_TRUE(eventually([&] {
    unsigned char cached = 0;
    return ::mincore(at, kPageSize, &cached) == 0 && (cached & 1) != 0;
  }));
  ::munmap(at, kPageSize);
  EXPECT_EQ(store->fetched, kStreamChunk);
}

TEST_F(StreamedFile, OutlastsABackgroundFailureAndThenNeedsNoStore) {
  store->no_delay = true;
  store->broken = true;
  const Fd file = start();
  ASSERT_TRUE(eventually([&] { return store->failures > 0; }));
  store->broken = false;
  ASSERT_TRUE(eventually([&] { return store->released.load(); }));
  EXPECT_TRUE(must(status_of(file)).complete());
  EXPECT_FALSE(must(status_of(file)).failure);
  EXPECT_EQ(must(status_of(file)).failed_reads, 0U);
  ::posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
  EXPECT_TRUE(is_whole(map(file)));
}

TEST_F(StreamedFile, AFailedFetchFailsTheReadAndKeepsTheCause) {
  store->broken = true;
  const Fd file = start();
  EXPECT_THAT(complaint(read_page(file, kMiB)), HasSubstr("Input/output error"));
  // A system call gets EFAULT where a program would get SIGBUS.
  const Pipe pipe = must(Pipe::create());
  EXPECT_THAT(complaint(pipe.write_end.write_all({map(file).get() + kMiB, 1})),
              HasSubstr("Bad address"));
  const Error cause = must(status_of(file)).failure.value();
  EXPECT_EQ(cause.fault, Fault::timeout);
  EXPECT_EQ(cause.message, "the store is down");
  EXPECT_GT(must(status_of(file)).failed_reads, 0U);
  store->broken = false;
  EXPECT_TRUE(is_whole(map(file)));
}

TEST_F(StreamedFile, APageThatTheSourceLeavesOutIsNotZeros) {
  store->silent = true;
  const Fd file = start();
  EXPECT_FALSE(read_page(file, kMiB));
  EXPECT_THAT(must(status_of(file)).failure.value().message, HasSubstr("left out"));
}

TEST_F(StreamedFile, NothingChangesWhatOthersRead) {
  const Fd file = start();
  const Mapping memory = map(file);
  map(file).get()[kMiB] = 0;
  ASSERT_TRUE(is_whole(memory));
  expect_no_write(file, memory);
  const Fd writable = must(Fd::open(file.proc_path(), O_RDWR));
  EXPECT_EQ(::mmap(nullptr, kPageSize, PROT_WRITE, MAP_SHARED, writable.get(), 0), MAP_FAILED);
}

TEST_F(StreamedFile, AClonesOwnPagesOutlastTheStartOfAnother) {
  const Fd file = start();
  const Mapping memory = map(file);
  memory.get()[kMiB] = 0;
  EXPECT_TRUE(is_whole(map(file)));
  EXPECT_EQ(memory.get()[kMiB], 0);
}

TEST_F(StreamedFile, WritesFailEvenWhereSharedMappingsAreAllowed) {
  store->allow_shared_mappings = true;
  const Fd file = start();
  const Mapping memory = map(file);
  ASSERT_TRUE(is_whole(memory));
  expect_no_write(file, memory);
}

TEST_F(StreamedFile, AReadPastThePageCacheIsNotTakenForReadAhead) {
  const Fd file = must(Fd::open(start().proc_path(), O_RDWR));
  std::string bytes(kMiB, '\0');
  EXPECT_EQ(must(file.read_at(kMiB + 1, bytes)), kMiB);
  EXPECT_TRUE(bytes == streamed_bytes({kMiB, 2 * kMiB}).substr(1, kMiB));
}

TEST_F(StreamedFile, ShowsItsNameAndExtentsButNoMount) {
  const auto count_mounts = [](pid_t pid) {
    return std::ranges::count(must(read_file(fmt::format("/proc/{}/mounts", pid))), '\n');
  };
  const auto mounts_before = count_mounts(::getpid());
  const Fd file = start();
  EXPECT_TRUE(is_streamed(file));
  EXPECT_FALSE(is_streamed(shared));
  const Mapping memory = map(file);
  EXPECT_EQ(std::filesystem::read_symlink(file.proc_path()), "/unclone-test");
  EXPECT_THAT(must(read_file("/proc/self/maps")), HasSubstr(" /unclone-test\n"));
  EXPECT_EQ(count_mounts(server->pid()), mounts_before);
  EXPECT_EQ(count_mounts(::getpid()), mounts_before);
  EXPECT_EQ(::lseek(file.get(), 0, SEEK_DATA), off_t{kMiB});
  EXPECT_EQ(::lseek(file.get(), kMiB, SEEK_HOLE), off_t{5 * kMiB});
  EXPECT_EQ(::lseek(file.get(), 5 * kMiB, SEEK_DATA), -1);
  EXPECT_EQ(store->fetched, 0U);
}

TEST_F(StreamedFile, TheServerEndsWithTheLastMapping) {
  Mapping memory = map(start());
  EXPECT_EQ(memory.get()[kMiB], streamed_byte(kMiB));
  memory.reset();
  EXPECT_EQ(must(server->wait(20s)), 0);
}

TEST_F(StreamedFile, TheServerEndsIfNobodyTakesTheFileEvenInMidFetch) {
  store->no_delay = true;
  store->stalled = true;
  must(wait_readable(spawn(), 20s, "the server"));
  EXPECT_EQ(must(server->wait(20s)), 0);
}

TEST_F(StreamedFile, AKilledServerFailsItsReaders) {
  store->stalled = true;
  const Fd file = start();
  std::jthread reader([&] { EXPECT_FALSE(read_page(file, kMiB)); });
  server.reset();
  reader.join();
  EXPECT_TRUE(is_streamed(file));
  EXPECT_THAT(complaint(status_of(file)), HasSubstr("has died"));
}

TEST_F(StreamedFile, TheServersErrorReachesTheReceiver) {
  store->no_source = true;
  EXPECT_EQ(complaint(receive(spawn(), 20s)), "the key is wrong");
  store->no_source = false;
  store->first = {kStreamSize, kPageSize};
  EXPECT_THAT(complaint(receive(spawn(), 20s)), HasSubstr("not whole pages"));
}

}  // namespace
}  // namespace unclone::stream
