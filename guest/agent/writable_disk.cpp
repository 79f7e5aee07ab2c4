#include "agent/writable_disk.h"

#include <linux/fsmap.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <memory>
#include <thread>

#include "base/deadline.h"
#include "base/io/file.h"
#include "base/text/text.h"

namespace unclone::agent {
namespace {

constexpr std::uint64_t kExt4Block = 4096;
/// EXT4_IOC_RESIZE_FS, which the headers of Linux 6.1 lack.
constexpr unsigned long kResizeExt4 = _IOW('f', 16, std::uint64_t);

/// The driver hears of a new size by an interrupt, and tells nobody who could wait for it.
Result<void> wait_for_disk_size(std::uint64_t size) {
  constexpr std::uint64_t kSector = 512;
  for (const Deadline deadline = 30s; !deadline.passed(); std::this_thread::sleep_for(1ms)) {
    const std::string sectors = TRY(read_file("/sys/block/vda/size"));
    if (parse_number<std::uint64_t>(trim(sectors)) >= size / kSector) return {};
  }
  return fail(Fault::timeout, "the guest's kernel has not seen the disk grow");
}

}  // namespace

Result<void> WritableDisk::remount(const char* options) const {
  if (::mount(nullptr, root_.proc_path().c_str(), nullptr, MS_REMOUNT | MS_NOATIME, options) != 0)
    return fail_errno("remount the disk");
  return {};
}

Result<wire::Done> WritableDisk::answer(const wire::GrowDisk& request) const {
  TRY(wait_for_disk_size(request.size));
  // A resize writes zeros to all the new inode tables, unless it can leave them to a thread of the
  // kernel. That thread is told to take its time, and is then dismissed.
  TRY(remount("init_itable=1000000"));
  std::uint64_t blocks = request.size / kExt4Block;
  const int refusal = ::ioctl(root_.get(), kResizeExt4, &blocks) == 0 ? 0 : errno;
  TRY(remount("noinit_itable"));
  if (refusal == EOPNOTSUPP)
    return fail(Fault::invalid, "this sandbox's file system is too old for that");
  if (refusal == EPERM) return fail(Fault::invalid, "this sandbox's file system has errors");
  if (refusal != 0) return system_failure(refusal, "resize the file system");
  return {};
}

Result<wire::FreeBlocks> WritableDisk::answer(const wire::ListFreeBlocks& request) const {
  constexpr std::uint32_t kRecords = wire::kLeastListed / kExt4Block;
  struct stat status{};
  if (::fstat(root_.get(), &status) != 0) return fail_errno("look at the disk");
  // The records follow the head, which is as large as three of them.
  static_assert(sizeof(fsmap_head) == 3 * sizeof(fsmap));
  const auto records = std::make_unique_for_overwrite<std::array<fsmap, 3 + kRecords>>();
  auto* const head = reinterpret_cast<fsmap_head*>(records->data());
  std::memset(head, 0, sizeof *head);
  head->fmh_count = kRecords;
  for (fsmap& key : head->fmh_keys) key.fmr_device = static_cast<std::uint32_t>(status.st_dev);
  head->fmh_keys[0].fmr_physical = request.range.offset;
  head->fmh_keys[1].fmr_physical = request.range.end();
  // This reads the allocator's own map, which gets a block back only once the journal has committed
  // its release.
  if (::ioctl(root_.get(), FS_IOC_GETFSMAP, head) != 0) return fail_errno("list the free blocks");
  // The disk of an earlier release has no journal, and may still say that they are in use.
  if (trim(TRY(read_file("/sys/fs/ext4/vda/journal_task"))) == "<none>" &&
      ::syncfs(root_.get()) != 0)
    return fail_errno("flush the disk");

  wire::FreeBlocks free{.end = request.range.end()};
  for (const fsmap& record : std::span(*records).subspan(3, head->fmh_entries)) {
    const Extent run{record.fmr_physical, record.fmr_length};
    if (head->fmh_entries == kRecords) free.end = run.end();
    if (record.fmr_owner == FMR_OWN_FREE && (record.fmr_flags & FMR_OF_SPECIAL_OWNER) != 0)
      free.runs.push_back(run);
  }
  return free;
}

}  // namespace unclone::agent
