// Captures of a VM that does all that vmm.h allows it to, against what its memory held.
#include "sandbox/memory_capture.h"

#include <fcntl.h>

#include <cstring>
#include <random>
#include <set>

#include "base/text/units.h"
#include "delta/merge.h"
#include "support/testing.h"
#include "vm/image_note.h"

namespace unclone::sandbox {
namespace {

constexpr std::size_t kModelPages = 3072;
/// Enough to be copied while the guest runs, and less than the first image has.
constexpr std::size_t kBulkPages = 2100;
constexpr std::size_t kFirstImagePages = 2700;

/// One letter for each page, which is full of it.
using Letters = std::string;

/// A page that is not all of one letter is a question mark.
Letters letters_of(const scan::Image& image) {
  Letters letters;
  std::string scratch(kPageSize, '\0');
  for (std::size_t page = 0; page < kModelPages; ++page) {
    const std::string_view bytes = image.view({page * kPageSize, kPageSize}, scratch);
    letters += bytes.substr(1) == bytes.substr(0, kPageSize - 1) ? bytes[0] : '?';
  }
  return letters;
}

Extents extents_of(const std::set<std::size_t>& pages) {
  Extents runs;
  for (const std::size_t page : pages) append_run(runs, {page * kPageSize, kPageSize});
  return runs;
}

class MuteLine final : public vmm::Line {
 public:
  void listen(Receiver /*receiver*/) override {}
  void send(std::string /*bytes*/) override {}
};

class ModelVm final : public vmm::Vm {
 public:
  ModelVm(const vmm::VerifiedImage& image, unsigned seed) : random_(seed) { map(image); }

  bool one_in(unsigned count) { return random_() % count == 0; }

  void write(std::size_t page, char letter) {
    memory[page] = letter;
    own_.insert(page);
    unreported_.insert(page);
  }

  /// On few pages, so that each meets many fates.
  void work() {
    while (is_busy && !one_in(6)) {
      const std::size_t page = (random_() % 12 * (kModelPages / 12)) + (random_() % 3);
      if (one_in(3)) {
        write(page, image_[page]);
        own_.erase(page);
      } else {
        write(page, static_cast<char>(one_in(3) ? 0 : 'a' + (random_() % 3)));
      }
    }
  }

  /// It forgets what it could not tell.
  Result<std::optional<Extents>> take_written() override {
    work();
    const Extents found = extents_of(std::exchange(unreported_, {}));
    work();
    // Reads come on several threads, so their fate is drawn here.
    fails_reads_ = !may_fail();
    TRY(may_fail());
    if (!tracks || (is_faulty && one_in(6))) return std::nullopt;
    return found;
  }

  Result<Extents> changed_extents() override {
    TRY(may_fail());
    Extents found = extents_of(own_);
    work();
    return found;
  }

  Result<Pages> read_pages(Extents extents) override {
    if (fails_reads_) return fail(Fault::guest, "a planned fault");
    Pages pages = TRY(Pages::allocate(std::move(extents)));
    char* next = pages.bytes().data();
    for (const Extent& run : pages.extents()) {
      for (std::uint64_t at = run.offset; at < run.end(); at += kPageSize, next += kPageSize)
        std::memset(next, memory.at(at / kPageSize), kPageSize);
    }
    return pages;
  }

  Result<void> remap(const vmm::VerifiedImage& image) override {
    if (is_faulty && one_in(4)) return fail(Fault::conflict, "a planned fault");
    const Letters before = memory;
    map(image);
    EXPECT_TRUE(memory == before) << "the parent was moved to other bytes than it had";
    return {};
  }

  Result<vmm::VerifiedImage> image() const override {
    return vmm::VerifiedImage::adopt(TRY(Fd::open(file_.proc_path(), O_RDONLY)));
  }
  Result<std::unique_ptr<vmm::Line>> dial() override { return std::make_unique<MuteLine>(); }

  Result<void> load(const vmm::Machine&, const vmm::Restore&) override { return {}; }
  Result<void> reconnect() override { return {}; }
  Result<void> pause() override { return {}; }
  Result<void> resume() override { return {}; }
  Result<void> set_stopped(bool) override { return {}; }
  bool waits_for_disk() override { return false; }
  Result<void> announce_disk_size(std::uint64_t) override { return {}; }
  Result<Fd> network_namespace() const override { return Fd(); }
  Result<std::string> save_devices() override { return {}; }
  Result<void> write_memory(std::uint64_t, std::string_view) override { return {}; }
  Result<Extents> touched_pages() override { return {}; }
  Result<std::uint64_t> private_memory() const override { return 0; }
  std::string console() override { return {}; }
  std::optional<int> exit_status(Deadline) override { return std::nullopt; }
  bool has_ended() override { return false; }

  Letters memory;
  bool tracks = true;
  /// Its guest writes during each call.
  bool is_busy = false;
  bool is_faulty = false;

 private:
  Result<void> may_fail() {
    if (is_faulty && one_in(25)) return fail(Fault::guest, "a planned fault");
    return {};
  }

  void map(const vmm::VerifiedImage& image) {
    file_ = must(Fd::open(image.file().proc_path(), O_RDONLY));
    memory = image_ = letters_of(must(snapshots::view_of(image)));
    own_.clear();
    unreported_.clear();
  }

  std::mt19937 random_;
  Fd file_;
  Letters image_;
  std::set<std::size_t> own_;
  std::set<std::size_t> unreported_;
  bool fails_reads_ = false;
};

class ModelGuest {
 public:
  explicit ModelGuest(unsigned seed) : guest(launch(seed)) {}

  ModelVm& vm() const { return dynamic_cast<ModelVm&>(*guest.vm); }

  /// Checks a snapshot that it makes against the memory at the pause.
  Result<snapshots::Snapshot> capture(std::size_t copies = 0) {
    const auto other_step = [&]() -> Result<void> {
      vm().work();
      if (vm().is_faulty && vm().one_in(12)) return fail(Fault::timeout, "a planned fault");
      return {};
    };
    MemoryCapture taking = TRY(MemoryCapture::begin(guest, {.copies = copies}));
    TRY(other_step());
    const bool was_busy = std::exchange(vm().is_busy, false);
    const Letters at_pause = vm().memory;
    const Result<void> taken = taking.take_rest();
    vm().is_busy = was_busy;
    TRY(taken);
    TRY(other_step());
    snapshots::Snapshot snapshot;
    TRY(std::move(taking).finish(snapshot));
    EXPECT_TRUE(letters_of(must(snapshots::view_of_memory(snapshot))) == at_pause);
    return snapshot;
  }

  /// A new daemon knows only what the VM and its folder tell.
  void adopt() {
    vmm::VerifiedImage image = must(vm().image());
    const MemoryId id = must(vm::identify_image(guest.folder, image, first_image_));
    if (id != guest.memory->id) {
      EXPECT_FALSE(known_images.contains(id)) << "it took one image for another";
    }
    guest.run_on(
        std::make_shared<snapshots::MemoryImage>(snapshots::MemoryImage{id, std::move(image)}));
    guest.patch = {};
    guest.written.reset();
  }

 private:
  vm::Guest launch(unsigned seed) {
    const std::string data(kFirstImagePages * kPageSize, 'a');
    const auto memory = std::make_shared<snapshots::MemoryImage>(snapshots::MemoryImage{
        first_image_,
        must(vmm::VerifiedImage::assemble(kModelPages * kPageSize,
                                          [&](const PieceSink& sink) { return sink(0, data); }))});
    vm::Guest launched =
        must(vm::Guest::connect(test_folder(), std::make_unique<ModelVm>(memory->image, seed),
                                {.size = {.memory = kModelPages * kPageSize}}));
    launched.run_on(memory);
    launched.written.emplace();
    return launched;
  }

  MemoryId first_image_ = MemoryId::random();

 public:
  std::set<MemoryId> known_images = {first_image_};
  vm::Guest guest;
};

void rewrite_the_bulk(ModelVm& vm) {
  for (std::size_t page = 0; page < kBulkPages; ++page) vm.write(page, vm.memory[page]);
}

TEST(MemoryCapture, HasTheMemoryAtThePauseWhateverTheGuestAndTheHostDo) {
  constexpr int kSteps = 60;
  int captures = 0;
  for (unsigned seed = 1; seed <= 4; ++seed) {
    ModelGuest model(seed);
    ModelVm& vm = model.vm();
    vm::Guest& guest = model.guest;
    vm.is_busy = vm.is_faulty = true;
    for (int step = 0; step < kSteps && !HasFailure(); ++step) {
      SCOPED_TRACE(fmt::format("seed {}, step {}", seed, step));
      vm.tracks = seed != 1 || step > kSteps / 2;
      if (vm.one_in(3)) rewrite_the_bulk(vm);
      if (vm.one_in(12)) guest.tainted_image = guest.memory->id;
      if (vm.one_in(12)) model.adopt();
      const MemoryId tainted = guest.tainted_image;
      const Result<snapshots::Snapshot> snapshot = model.capture(vm.one_in(6) ? 1000 : 0);
      model.known_images.insert(guest.memory->id);
      if (!snapshot) {
        EXPECT_EQ(snapshot.error().message, "a planned fault");
        continue;
      }
      ++captures;
      EXPECT_NE(snapshot->memory->id, tainted);
      model.known_images.insert(snapshot->memory->id);
      if (!snapshot->patch.deltas.empty())
        guest.patch = must(delta::compact(guest.patch, delta::Delta::in_memory));
    }
  }
  EXPECT_GT(captures, 2 * kSteps);
}

TEST(MemoryCapture, AddsOnlyThePagesThatHaveChangedAlsoWhereWritesAreNotTracked) {
  for (const bool tracks : {true, false}) {
    ModelGuest model(0);
    model.vm().tracks = tracks;
    for (std::size_t page = 0; page < 100; ++page) model.vm().write(page, 'b');
    const snapshots::Snapshot first = must(model.capture());
    model.vm().write(7, 'c');
    const snapshots::Snapshot second = must(model.capture());
    EXPECT_EQ(second.memory, first.memory);
    ASSERT_EQ(second.patch.deltas.size(), 2U);
    EXPECT_EQ(second.patch.deltas[0], first.patch.deltas.at(0));
    EXPECT_EQ(second.patch.deltas[1]->held, extents_of({7}));
  }
}

TEST(MemoryCapture, LeavesAParentOfManyOnTheirImageAndWithNoPagesOfItsOwn) {
  ModelGuest model(0);
  model.vm().write(7, 'b');
  const snapshots::Snapshot snapshot = must(model.capture(kModelPages));
  EXPECT_EQ(model.guest.memory, snapshot.memory);
  EXPECT_EQ(must(model.vm().changed_extents()), Extents());
  model.adopt();
  EXPECT_EQ(model.guest.memory->id, snapshot.memory->id);
}

}  // namespace
}  // namespace unclone::sandbox
