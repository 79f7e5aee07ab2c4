#include "sandbox/memory_capture.h"

#include <sys/mman.h>

#include <thread>

#include "base/process/parallel.h"
#include "base/text/units.h"
#include "vm/image_note.h"

namespace unclone::sandbox {
namespace {

constexpr std::uint64_t kBatch = 2 * kMiB;

std::size_t copying_threads() {
  return std::clamp(std::thread::hardware_concurrency(), 1U, 8U);
}

/// A patch costs memory once in this process and once in each clone, and time at each launch. An
/// image costs its memory once, but ends the sharing with others who run on the old one.
bool is_worth_an_image(const vm::Guest& guest, std::uint64_t patch, std::size_t copies) {
  const std::uint64_t image = length_of(guest.memory->image.data());
  if (patch * (1 + copies) > image) return true;
  const bool is_alone = !guest.memory->is_of_template() && guest.memory->guests.use_count() <= 2;
  return is_alone && patch > std::max(32 * kMiB, image / 16);
}

/// Writes to a memory file take turns, while its faults allocate pages on all cores.
Result<std::shared_ptr<char>> map_for_writing(const Fd& file) {
  const std::uint64_t size = TRY(file.size());
  void* const start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (start == MAP_FAILED) return fail_errno("map {}", file.name());
  ::madvise(start, size, MADV_DONTDUMP);
  ::madvise(start, size, MADV_DONTFORK);  // A child's mapping would keep it from being sealed.
  return std::shared_ptr<char>(static_cast<char*>(start), [size](char* at) { ::munmap(at, size); });
}

/// Zeros become holes, also over what the file had. The rest goes to `write`.
Result<void> overwrite(const Fd& file, const PieceSink& write, std::uint64_t offset,
                       std::string_view bytes) {
  std::uint64_t done = offset;
  const auto clear_up_to = [&](std::uint64_t end) {
    return end > done ? punch_hole(file, {done, end - done}) : Result<void>();
  };
  TRY(for_each_nonzero(offset, bytes, [&](std::uint64_t at, std::string_view data) -> Result<void> {
    TRY(clear_up_to(at));
    done = at + data.size();
    return write(at, data);
  }));
  return clear_up_to(offset + bytes.size());
}

/// The pages that the patch has with the same content.
Result<Extents> find_unchanged(const Pages& pages, const delta::Stack& patch) {
  std::vector<scan::Region> regions;
  TRY(pages.for_each([&](std::uint64_t offset, std::string_view bytes) {
    regions.push_back({offset, bytes});
    return Result<void>();
  }));
  const scan::Image now(std::move(regions));
  std::string scratch(kPageSize, '\0');
  Extents same;
  TRY(patch.for_each(pages.extents(), [&](std::uint64_t offset, std::string_view before) {
    for (std::size_t at = 0; at < before.size(); at += kPageSize) {
      const Extent page{offset + at, kPageSize};
      if (now.view(page, scratch) == before.substr(at, kPageSize)) append_run(same, page);
    }
    return Result<void>();
  }));
  return same;
}

}  // namespace

Result<MemoryCapture> MemoryCapture::begin(vm::Guest& guest, const CaptureOptions& options) {
  MemoryCapture capture(guest);
  capture.file_ = TRY(make_memory_file(vmm::kMemoryFileName, guest.blueprint.size.memory));
  capture.flattens_ = true;
  if (!guest.memory) return capture;

  const bool is_tracked = TRY(capture.find_written());
  capture.pending_ = unite(capture.pending_, guest.written.value_or(Extents()));
  TRY(capture.choose_form(options));
  if (capture.flattens_) TRY(capture.copy_unwritten());
  // Until little is left, or the guest writes nearly as fast as this copies.
  constexpr std::uint64_t kLittle = 8 * kMiB;
  for (std::uint64_t before = UINT64_MAX; is_tracked;) {
    const std::uint64_t left = length_of(capture.pending_);
    if (left <= kLittle || left > before / 4 * 3) break;
    before = left;
    TRY(capture.copy_pending());
    TRY(capture.find_written());
  }
  return capture;
}

/// A host that has no room for an image may still have it for a delta.
Result<void> MemoryCapture::choose_form(const CaptureOptions& options) {
  const vm::Guest& guest = *guest_;
  const auto admit = [&](const Extents& pages) {
    return options.admit_memory ? options.admit_memory(length_of(pages)) : Result<void>();
  };
  const Extents patch = unite(pending_, guest.patch.held());
  const bool needs_image = guest.tainted_image == guest.memory->id;
  if (needs_image || is_worth_an_image(guest, length_of(patch), options.copies)) {
    Result<void> room = admit(unite(patch, guest.memory->image.data()));
    if (room || needs_image) return room;
  }
  flattens_ = false;
  return admit(pending_);
}

/// The guest keeps all that is found until a capture succeeds, as its VM tells of a write only
/// once.
Result<bool> MemoryCapture::find_written() {
  vm::Guest& guest = *guest_;
  std::optional<Extents> known = std::exchange(guest.written, std::nullopt);
  std::optional<Extents> found = guest.memory ? TRY(guest.vm->take_written()) : std::nullopt;
  const bool is_tracked = found.has_value();
  last_is_exact_ = is_tracked && known;
  if (!last_is_exact_) {
    // A page that was copied, or is in the patch, may have become the image's again.
    found = unite(unite(TRY(guest.vm->changed_extents()), guest.patch.held()), copied_);
  }
  pending_ = unite(pending_, found.value());
  if (is_tracked) guest.written = unite(known.value_or(Extents()), found.value());
  return is_tracked;
}

Result<void> MemoryCapture::copy_unwritten() {
  const scan::Image before =
      TRY(snapshots::view_of(guest_->patch, TRY(snapshots::view_of(guest_->memory->image))))
          .with({}, pending_);
  const PieceSink write = std::bind_front(&Fd::write_at, &file_);
  for (const scan::Region& region : before.regions())
    TRY(for_each_nonzero(region.offset, region.bytes, write));
  return {};
}

Result<void> MemoryCapture::copy_pending() {
  std::vector<Extents> batches = in_batches(pending_, kBatch);
  // A little is not worth the faults, and the copy in the pause is little.
  const std::shared_ptr<char> mapped = batches.size() > 16 ? TRY(map_for_writing(file_)) : nullptr;
  const PieceSink write = [&](std::uint64_t offset, std::string_view bytes) -> Result<void> {
    if (!mapped) return file_.write_at(offset, bytes);
    bytes.copy(mapped.get() + offset, bytes.size());
    return {};
  };
  TRY(in_parallel(batches.size(), copying_threads(), [&](std::size_t batch) -> Result<void> {
    return TRY(guest_->vm->read_pages(std::move(batches[batch])))
        .for_each(std::bind_front(overwrite, std::cref(file_), std::cref(write)));
  }));
  copied_ = unite(copied_, std::exchange(pending_, {}));
  return {};
}

Result<void> MemoryCapture::take_rest() {
  TRY(find_written());
  if (flattens_) return move_to_new_image();
  last_ = TRY(guest_->vm->read_pages(pending_));
  return {};
}

Result<void> MemoryCapture::move_to_new_image() {
  vm::Guest& guest = *guest_;
  TRY(copy_pending());
  snapshots::MemoryImage image{MemoryId::random(), TRY(vmm::VerifiedImage::seal(std::move(file_)))};
  if (guest.memory) image.origins = snapshots::origins_in(*guest.memory, guest.patch, copied_);
  new_image_ = std::make_shared<const snapshots::MemoryImage>(std::move(image));
  if (!guest.memory) return {};
  TRY(vm::note_image(guest.folder, *new_image_));
  // A guest that cannot move keeps its own pages, and its next capture takes them all again.
  guest.written.reset();
  if (!guest.vm->remap(new_image_->image)) return {};
  guest.run_on(new_image_);
  guest.patch = {};
  guest.written.emplace();
  return {};
}

Result<void> MemoryCapture::finish(snapshots::Snapshot& snapshot) && {
  vm::Guest& guest = *guest_;
  if (flattens_) {
    snapshot.memory = std::move(new_image_);
    return {};
  }
  const Extents unchanged =
      last_is_exact_ ? Extents() : without(TRY(find_unchanged(last_, guest.patch)), copied_);
  TRY(last_.for_each([&](std::uint64_t offset, std::string_view bytes) -> Result<void> {
    const auto next = std::ranges::upper_bound(unchanged, offset, {}, &Extent::end);
    const auto end =
        std::ranges::lower_bound(unchanged, offset + bytes.size(), {}, &Extent::offset);
    for (const Extent& run : without(Extents{{offset, bytes.size()}}, {next, end}))
      TRY(overwrite(file_, std::bind_front(&Fd::write_at, &file_), run.offset,
                    bytes.substr(run.offset - offset, run.length)));
    return {};
  }));
  delta::Delta delta{.size = guest.blueprint.size.memory, .file = std::move(file_)};
  guest.patch.deltas.push_back(
      TRY(std::move(delta).finish(unite(copied_, without(pending_, unchanged)))));
  if (guest.written) guest.written->clear();
  snapshot.memory = guest.memory;
  snapshot.patch = guest.patch;
  return {};
}

}  // namespace unclone::sandbox
