#include "diff/ext4.h"

#include <ext2fs/ext2fs.h>
#include <sys/stat.h>

#include <bit>

#include "base/text/text.h"
#include "diff/journal.h"

namespace unclone::diff {
namespace {

Result<void> ext2(errcode_t code) {
  if (code == 0) return {};
  ::initialize_ext2_error_table();
  return fail(Fault::guest, "{}", ::error_message(code));
}

/// A negative count is of bytes.
template <class Block>
errcode_t read_blocks(io_channel channel, Block block, int count, void* data) {
  const auto block_size = static_cast<std::uint64_t>(channel->block_size);
  const std::size_t size = count < 0 ? -std::int64_t{count} : count * block_size;
  auto* const medium = static_cast<Medium*>(channel->private_data);
  return medium->read(block * block_size, std::span(static_cast<char*>(data), size))
             ? 0
             : EXT2_ET_SHORT_READ;
}

/// Lets the library read a Medium. All that it passes on is a name, so that is the address.
io_manager medium_manager() {
  static struct_io_manager manager = [] {
    struct_io_manager calls{.magic = EXT2_ET_MAGIC_IO_MANAGER, .name = "medium"};
    calls.open = [](const char* name, int /*flags*/, io_channel* opened) -> errcode_t {
      *opened = new struct_io_channel{
          .magic = EXT2_ET_MAGIC_IO_CHANNEL,
          .manager = medium_manager(),
          .block_size = 1024,
          .refcount = 1,
          .private_data = std::bit_cast<void*>(*parse_number<std::uintptr_t>(name))};
      return 0;
    };
    calls.close = [](io_channel channel) -> errcode_t {
      delete channel;
      return 0;
    };
    calls.set_blksize = [](io_channel channel, int size) -> errcode_t {
      channel->block_size = size;
      return 0;
    };
    calls.read_blk = read_blocks;
    calls.read_blk64 = read_blocks;
    return calls;
  }();
  return &manager;
}

class Ext4 : public FileSystem {
 public:
  using FileSystem::FileSystem;

  Result<void> open() {
    ext2_filsys opened = nullptr;
    const std::string address = std::to_string(std::bit_cast<std::uintptr_t>(&medium));
    TRY(ext2(::ext2fs_open(address.c_str(), EXT2_FLAG_64BITS, 0, 0, medium_manager(), &opened)));
    system_.reset(opened);
    if (opened->blocksize == kPageSize) return {};
    return fail(Fault::guest, "the file system has blocks of {} bytes", opened->blocksize);
  }

  Result<void> replay_journal() {
    if (::ext2fs_has_feature_journal(system_->super) == 0) return {};
    medium.logged = TRY(read_journal(medium, TRY(runs(system_->super->s_journal_inum))));
    return open();
  }

  Result<InodeNumber> top() override {
    const Entries root = TRY(entries(EXT2_ROOT_INO));
    if (const auto upper = root.find("upper"); upper != root.end()) return upper->second;
    return fail(Fault::guest, "the file system lacks the overlay's folder");
  }

  Result<Inode> inode(InodeNumber number) override {
    ext2_inode raw = TRY(read_inode(number));
    Inode found{.mode = raw.i_mode,
                .user = (std::uint32_t{raw.osd2.linux2.l_i_uid_high} << 16) | raw.i_uid,
                .group = (std::uint32_t{raw.osd2.linux2.l_i_gid_high} << 16) | raw.i_gid,
                .size = S_ISDIR(raw.i_mode) ? 0 : EXT2_I_SIZE(&raw)};
    if (S_ISCHR(found.mode) || S_ISBLK(found.mode)) {
      found.device = raw.i_block[0] != 0 ? raw.i_block[0] : raw.i_block[1];
    } else if (::ext2fs_is_fast_symlink(&raw) != 0) {
      found.target.assign(reinterpret_cast<const char*>(raw.i_block), found.size);
    } else if (S_ISLNK(found.mode)) {
      found.target = TRY(read_target(number, found.size));
    }
    TRY(read_attributes(number, found));
    return found;
  }

  Result<Entries> entries(InodeNumber folder) override {
    const auto add = [](ext2_dir_entry* entry, int, int, char*, void* all) {
      std::string name(entry->name, ::ext2fs_dirent_name_len(entry));
      if (name != "." && name != "..") static_cast<Entries*>(all)->emplace(name, entry->inode);
      return 0;
    };
    Entries all;
    TRY(ext2(::ext2fs_dir_iterate(system_.get(), folder, 0, nullptr, add, &all)));
    return all;
  }

  Result<Runs> runs(InodeNumber file) override {
    ext2_inode raw = TRY(read_inode(file));
    if ((raw.i_flags & EXT4_EXTENTS_FL) == 0) return runs_by_block(file);
    ext2_extent_handle_t tree = nullptr;
    TRY(ext2(::ext2fs_extent_open2(system_.get(), file, &raw, &tree)));
    const std::unique_ptr<ext2_extent_handle, void (*)(ext2_extent_handle_t)> owner(
        tree, ::ext2fs_extent_free);
    Runs all;
    for (int step = EXT2_EXTENT_ROOT;; step = EXT2_EXTENT_NEXT) {
      ext2fs_extent extent{};
      const errcode_t code = ::ext2fs_extent_get(tree, step, &extent);
      if (code == EXT2_ET_EXTENT_NO_NEXT) return all;
      TRY(ext2(code));
      // Blocks that are reserved and not yet written read as zeros, whatever they hold.
      if (extent.e_flags != EXT2_EXTENT_FLAGS_LEAF) continue;
      all.push_back({{extent.e_lblk * kPageSize, std::uint64_t{extent.e_len} * kPageSize},
                     extent.e_pblk * kPageSize});
    }
  }

  Result<std::chrono::nanoseconds> modified(InodeNumber file) override {
    ext2_inode_large raw{};
    TRY(ext2(::ext2fs_read_inode_full(system_.get(), file, reinterpret_cast<ext2_inode*>(&raw),
                                      sizeof raw)));
    return std::chrono::seconds(raw.i_mtime) + std::chrono::nanoseconds(raw.i_mtime_extra >> 2U);
  }

 private:
  Result<ext2_inode> read_inode(InodeNumber number) const {
    ext2_inode raw{};
    TRY(ext2(::ext2fs_read_inode(system_.get(), number, &raw)));
    return raw;
  }

  Result<void> read_attributes(InodeNumber number, Inode& into) const {
    // NOLINTNEXTLINE(readability-non-const-parameter): the library's type
    const auto add = [](char* name, char* value, std::size_t size, void* owner) {
      static_cast<Inode*>(owner)->attributes.emplace(name, std::string(value, size));
      return 0;
    };
    ext2_xattr_handle* handle = nullptr;
    TRY(ext2(::ext2fs_xattrs_open(system_.get(), number, &handle)));
    errcode_t code = ::ext2fs_xattrs_read(handle);
    if (code == 0) code = ::ext2fs_xattrs_iterate(handle, add, &into);
    ::ext2fs_xattrs_close(&handle);
    return ext2(code);
  }

  /// For a file after `chattr -e`.
  Result<Runs> runs_by_block(InodeNumber file) const {
    // NOLINTNEXTLINE(readability-non-const-parameter): the library's type
    const auto add = [](ext2_filsys, blk64_t* block, e2_blkcnt_t index, blk64_t, int, void* all) {
      static_cast<Runs*>(all)->push_back(
          {{static_cast<std::uint64_t>(index) * kPageSize, kPageSize}, *block * kPageSize});
      return 0;
    };
    Runs all;
    TRY(ext2(::ext2fs_block_iterate3(
        system_.get(), file, BLOCK_FLAG_READ_ONLY | BLOCK_FLAG_DATA_ONLY, nullptr, add, &all)));
    return all;
  }

  std::unique_ptr<struct_ext2_filsys, void (*)(ext2_filsys)> system_{nullptr, ::ext2fs_free};
};

}  // namespace

Result<std::unique_ptr<FileSystem>> open_ext4(Medium& medium) {
  auto system = std::make_unique<Ext4>(medium);
  TRY(system->open());
  TRY(system->replay_journal());
  return system;
}

}  // namespace unclone::diff
