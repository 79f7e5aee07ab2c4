#include "image/disk.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "base/io/sparse.h"
#include "base/process/tool.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "jail/cell.h"

namespace unclone::image {
namespace {

/// The guest wrote the file system, so it may take over the program that parses it. Statuses up to
/// `worst` are a success.
Result<void> run_on_disk(Command command, jail::Needs needs, const jail::Settings& confinement,
                         int worst = 0) {
  const std::string name = command.arguments.front();
  const std::optional<Path> program = find_program(name);
  if (!program) return fail(Fault::internal, "{} is not installed; run 'unclone doctor'", name);
  const Path output = needs.writable.front();
  const Fd written = TRY(Fd::open(output, O_WRONLY));
  const Fd messages = TRY(make_memory_file("unclone-messages", 0));
  command.arguments.front() = *program;
  command.descriptors = {{1, messages.get()}, {2, messages.get()}};
  needs.folder = output.parent_path();
  needs.installed = TRY(jail::files_of_program(*program));
  needs.limits.memory = 2 * kGiB;
  // The library reads a disk's bitmaps with a thread for each core, and each has a stack.
  needs.limits.threads = 1 + std::thread::hardware_concurrency();
  needs.limits.address_space = needs.limits.memory + (needs.limits.threads * 128 * kMiB);
  jail::Cell cell = TRY(jail::Cell::start(std::move(command), std::move(needs), confinement));
  const int status = TRY(cell.process().wait(1h));
  // The ID will be another's.
  if (::fchown(written.get(), ::geteuid(), ::getegid()) != 0) return fail_errno("own {}", output);
  if (status <= worst) return {};
  std::string said(16 * kKiB, '\0');
  said.resize(TRY(messages.read_at(0, said)));
  const bool disk_full = said.find("No space left on device") != std::string::npos;
  return fail(disk_full ? Fault::no_space : Fault::internal, "{} failed with status {}{}", name,
              status, quote_tail(said, 12));
}

}  // namespace

Result<void> make_blank_disk(const Path& path, std::uint64_t size, Journal journal) {
  TRY(TRY(Fd::open(path, O_WRONLY | O_CREAT | O_EXCL)).resize(size));
  // The features are listed in full, as a newer host's defaults may be unknown to the guest. Linux
  // resizes nothing that has sparse_super2, and with meta_bg it needs no reserve for that.
  const std::string features = fmt::format(
      "none,filetype,extent,flex_bg,sparse_super,large_file,huge_file,dir_index,dir_nlink,"
      "extra_isize,ext_attr,uninit_bg,{}",
      journal == Journal::with ? "meta_bg" : "sparse_super2");
  Command command{
      .arguments = {"mke2fs", "-q", "-t", "ext4", "-b", "4096", "-I", "256", "-m", "0", "-O",
                    features, "-E",
                    "lazy_itable_init=1,lazy_journal_init=1,num_backup_sb=0,root_owner=0:0", path}};
  if (journal == Journal::with) {
    const auto mebibytes = std::clamp<std::uint64_t>(size / 256 / kMiB, 4, 128);
    command.arguments.insert(command.arguments.end() - 1,
                             {"-J", fmt::format("size={}", mebibytes)});
  }
  TRY(run_tool(command, 5min));
  return {};
}

Result<void> repair_disk(const Path& disk, const jail::Settings& confinement) {
  // With these it has mended what it could, and the guest's kernel may well cope with the rest.
  constexpr int kErrorsAreLeft = 7;
  const std::uint64_t size = TRY(TRY(Fd::open(disk, O_RDONLY)).size());
  return run_on_disk({.arguments = {"e2fsck", "-y", disk}, .environment = {"EXT2FS_NO_MTAB_OK=1"}},
                     {.writable = {disk}, .limits = {.file_size = size}}, confinement,
                     kErrorsAreLeft);
}

Result<void> grow_disk(const Path& disk, std::uint64_t size, const jail::Settings& confinement) {
  const Fd file = TRY(Fd::open(disk, O_WRONLY));
  const auto run = [&](std::vector<std::string> arguments, int worst = 0) -> Result<void> {
    // resize2fs cuts off a last group that is too small to use.
    TRY(file.resize(size));
    // It cannot see that the guest's kernel does without zeros in the new inode tables.
    return run_on_disk(
        {.arguments = std::move(arguments),
         .environment = {"EXT2FS_NO_MTAB_OK=1", "RESIZE2FS_FORCE_LAZY_ITABLE_INIT=1"}},
        {.writable = {disk}, .limits = {.file_size = size}}, confinement, worst);
  };
  // It may have to move blocks, which it does safely only in a file system without errors.
  constexpr int kAllIsMended = 3;
  TRY(run({"e2fsck", "-f", "-y", disk}, kAllIsMended));
  TRY(run({"resize2fs", "-f", disk}));
  return run({"e2fsck", "-f", "-n", disk});
}

Result<void> make_layer(const Path& disk, const Path& layer, const jail::Settings& confinement) {
  const std::uint64_t size = TRY(TRY(Fd::open(disk, O_RDONLY)).size());
  TRY(Fd::open(layer, O_WRONLY | O_CREAT | O_TRUNC));
  // It has no table of mounts in which to see that the disk is not in use.
  return run_on_disk({.arguments = {"e2image", "-r", "-a", disk, layer},
                      .environment = {"EXT2FS_PRETEND_RO_MOUNT=1"}},
                     {.readable = {disk}, .writable = {layer}, .limits = {.file_size = size}},
                     confinement);
}

}  // namespace unclone::image
