#include "image/disk.h"

#include <fcntl.h>

#include "base/tool.h"

namespace unclone::image {

Result<void> make_blank_disk(const Path& path, std::uint64_t size) {
  TRY(TRY(Fd::open(path, O_WRONLY | O_CREAT | O_EXCL)).resize(size));
  // No journal: memory and disk are captured at one instant, so the guest never sees a crash.
  // The features are listed in full, as a newer host's defaults may be unknown to the guest.
  TRY(run_tool(
      {.arguments = {"mke2fs", "-q", "-t", "ext4", "-b", "4096", "-I", "256", "-m", "0", "-O",
                     "none,filetype,extent,flex_bg,sparse_super,sparse_super2,large_file,"
                     "huge_file,dir_index,dir_nlink,extra_isize,ext_attr,uninit_bg",
                     "-E", "lazy_itable_init=1,num_backup_sb=0,root_owner=0:0", path}},
      5min));
  return {};
}

Result<void> make_layer(const Path& disk, const Path& layer) {
  // The guest wrote this file system, so its sizes cannot be trusted.
  TRY(run_tool(
      {.arguments = {"prlimit", "--as=2147483648", find_program("e2image").value_or("e2image"),
                     "-r", "-a", disk, layer}},
      1h));
  return {};
}

}  // namespace unclone::image
