#include "disk/server/overlay.h"

#include <fcntl.h>

#include <random>
#include <set>

#include "base/io/file.h"
#include "delta/merge.h"
#include "disk/delta_folder.h"
#include "support/stacks.h"

namespace unclone::disk {
namespace {

/// A disk on a host that may lose its power at any moment. Each page of a file then has any of the
/// contents that it has had since the file was synced.
class DiskUnderPowerCuts {
 public:
  static constexpr std::uint64_t kSize = (40 * kPageSize) + 512;

  DiskUnderPowerCuts(unsigned seed, bool syncs_work) : random_(seed), syncs_work_(syncs_work) {
    note_flush();
  }

  void step() {
    const Extent range = some_range();
    switch (random_() % 16) {
      case 0:
        return seal();
      case 1:
        return merge();
      case 2:
        written_since_mark_.emplace();
        return disk_.mark();
      case 3:
      case 4:
        return discard(range);
      case 5:
      case 6:
      case 7:
        must(disk_.flush());
        return note_flush();
      default:
        return write(range);
    }
  }

  bool reads_right() {
    const Extent range = some_range();
    std::string got(range.length, '?');
    must(disk_.find(range).read(got));
    return got == bytes_.substr(range.offset, range.length);
  }

  /// Recovers a copy of the files, and counts its blocks that the guest could not expect.
  void cut_power() {
    const WorkFolder after = test_folder();
    const DeltaFolder copies{after.path()};
    delta::Stack stack;
    for (const DeltaId& id : list_) {
      std::string content;
      for (const std::set<std::string>& versions : note_pages(id))
        content += *std::next(versions.begin(), static_cast<long>(random_() % versions.size()));
      must(write_file(copies.file_of(id), content));
      stack.deltas.push_back(std::make_shared<delta::Delta>(must(copies.read_unsealed(id))));
    }
    const std::string recovered = content_of(stack);
    for (std::size_t block = 0; block < expected_.size(); ++block)
      wrong_blocks +=
          expected_[block].contains(recovered.substr(block * kPageSize, kPageSize)) ? 0 : 1;
  }

  int wrong_blocks = 0;

 private:
  using Versions = std::vector<std::set<std::string>>;

  static void add_version(Versions& pages, std::string_view content) {
    pages.resize((content.size() + kPageSize - 1) / kPageSize);
    for (std::size_t page = 0; page < pages.size(); ++page)
      pages[page].emplace(content.substr(page * kPageSize, kPageSize));
  }

  const Versions& note_pages(const DeltaId& id) {
    add_version(pages_[id], must(read_file(folder_.file_of(id))));
    return pages_[id];
  }

  void note_flush() {
    expected_.clear();
    add_version(expected_, bytes_);
  }

  Result<void> sync(const Fd& file) {
    cut_power();
    const DeltaId id{Path(file.name()).filename()};
    if (syncs_work_) pages_.erase(id);
    note_pages(id);
    return {};
  }

  Fd open(const DeltaId& id, int flags) {
    note_pages(id);
    return must(Fd::open(folder_.file_of(id), flags));
  }

  Extent some_range() {
    const std::uint64_t unit =
        std::array<std::uint64_t, 4>{1, 512, kPageSize, kPageSize}.at(random_() % 4);
    const std::uint64_t offset = random_() % kSize / unit * unit;
    const std::uint64_t most = (random_() % 8 == 0 ? 30 : 3) * kPageSize;
    return {offset, std::min(kSize - offset, (1 + (random_() % most / unit)) * unit)};
  }

  void write(Extent range) {
    std::string data;
    const bool is_zeros = random_() % 3 == 0;
    while (data.size() < range.length)
      data.append(kPageSize, static_cast<char>(is_zeros || random_() % 5 == 0 ? 0 : random_()));
    data.resize(range.length);
    add_version(expected_, bytes_.replace(range.offset, range.length, data));
    if (written_since_mark_) written_since_mark_->add(range);
    must(disk_.write(range.offset, data));
  }

  void discard(Extent range) {
    for (std::uint64_t at = 0; written_since_mark_ && at + kPageSize <= range.end();
         at += kPageSize) {
      if (at >= range.offset && written_since_mark_->within({at, kPageSize}).empty())
        bytes_.replace(at, kPageSize, kPageSize, '\0');
    }
    add_version(expected_, bytes_);
    must(disk_.discard(range));
  }

  void seal() {
    written_since_mark_.reset();
    const DeltaId next = must(folder_.make_top(kSize));
    if (must(disk_.seal(open(list_.back(), O_RDONLY), open(next, O_RDWR)))) {
      sealed_.deltas.push_back(must(folder_.share(list_.back())));
      list_.push_back(next);
    }
    EXPECT_TRUE(content_of(sealed_) == bytes_);
  }

  void merge() {
    const std::size_t depth = sealed_.deltas.size();
    if (depth < 3) return;
    const std::size_t first = random_() % (depth - 1);
    sealed_ = must(delta::merge(sealed_, first, first + 2 + (random_() % (depth - first - 1)),
                                std::bind_front(delta::Delta::on_disk, folder_.work)));
    must(folder_.bring_in(sealed_.deltas[first]));
    list_.erase(list_.begin(), list_.end() - 1);
    std::vector<Fd> files;
    for (const SharedDelta& delta : sealed_.deltas) {
      list_.insert(list_.end() - 1, delta->id);
      files.push_back(open(delta->id, O_RDONLY));
    }
    must(disk_.put_beneath(std::move(files)));
  }

  std::mt19937 random_;
  bool syncs_work_;
  WorkFolder place_ = test_folder();
  DeltaFolder folder_{place_.path(), place_ / "work"};
  std::string bytes_ = std::string(kSize, '\0');
  /// For each block, what it has been since the last flush.
  Versions expected_;
  std::map<DeltaId, Versions> pages_;
  std::optional<delta::BlockSet> written_since_mark_;
  delta::Stack sealed_;
  std::vector<DeltaId> list_ = {must(folder_.make_top(kSize))};
  Overlay disk_{open(list_[0], O_RDWR), kSize, std::bind_front(&DiskUnderPowerCuts::sync, this)};
};

int count_wrong_blocks(unsigned seed, bool syncs_work) {
  DiskUnderPowerCuts disk(seed, syncs_work);
  for (int step = 0; step < 120; ++step) {
    disk.step();
    EXPECT_TRUE(disk.reads_right()) << "seed " << seed << ", step " << step;
    disk.cut_power();
  }
  return disk.wrong_blocks;
}

TEST(Overlay, KeepsWhatWasFlushedThroughAPowerCutAtAnyMoment) {
  for (unsigned seed = 0; seed < 4; ++seed) EXPECT_EQ(count_wrong_blocks(seed, true), 0) << seed;
  EXPECT_GT(count_wrong_blocks(0, false), 0);
}

TEST(Overlay, SyncsOnceForAFlushAndNotForASealAfterIt) {
  const WorkFolder place = test_folder();
  const DeltaFolder folder{place.path()};
  const auto open = [&](const DeltaId& id) { return must(Fd::open(folder.file_of(id), O_RDWR)); };
  DeltaId top = must(folder.make_top(kMiB));
  int syncs = 0;
  Overlay disk(open(top), kMiB, [&](const Fd& /*file*/) {
    ++syncs;
    return Result<void>();
  });
  for (int round = 1; round <= 3; ++round) {
    must(disk.write(0, std::string(kPageSize, 'a') + std::string(kPageSize, '\0')));
    must(disk.flush());
    const DeltaId next = must(folder.make_top(kMiB));
    EXPECT_TRUE(must(disk.seal(open(std::exchange(top, next)), open(next))));
    EXPECT_EQ(syncs, round);
  }
}

TEST(Overlay, PassesNoFlushOnceTheHostHasLostAWrite) {
  const WorkFolder place = test_folder();
  const DeltaFolder folder{place.path()};
  bool has_news = false;
  Overlay disk(must(Fd::open(folder.file_of(must(folder.make_top(kMiB))), O_RDWR)), kMiB,
               [&](const Fd& /*file*/) -> Result<void> {
                 if (std::exchange(has_news, false)) return system_failure(EIO, "write back");
                 return {};
               });
  must(disk.write(0, "kept"));
  must(disk.flush());
  must(disk.write(0, "lost"));
  has_news = true;
  EXPECT_THAT(complaint(disk.settle()), HasSubstr("write back"));
  EXPECT_THAT(complaint(disk.flush()), HasSubstr("write back"));
}

TEST(Overlay, GoesNowherePastItsEnd) {
  const WorkFolder place = test_folder();
  const DeltaFolder folder{place.path()};
  const DeltaId top = must(folder.make_top(kMiB));
  Overlay disk(must(Fd::open(folder.file_of(top), O_RDWR)), kMiB, &Fd::sync);
  disk.mark();
  must(disk.write(kMiB - 1, "x"));
  for (const std::uint64_t offset : {kMiB - 1, kMiB, kMiB + kPageSize, UINT64_MAX}) {
    EXPECT_THAT(complaint(disk.write(offset, "xx")), HasSubstr("past the end"));
    EXPECT_EQ(disk.find({offset, UINT64_MAX}).list.size(), offset < kMiB ? 1U : 0U);
    must(disk.discard({offset, UINT64_MAX}));
  }
  EXPECT_EQ(must(folder.read_unsealed(top)).held, (Extents{{kMiB - kPageSize, kPageSize}}));
}

}  // namespace
}  // namespace unclone::disk
