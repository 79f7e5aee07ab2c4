#include "oci/ext4.h"

#include <ext2fs/ext2fs.h>
#include <fcntl.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "base/io/wait.h"
#include "oci/blob.h"
#include "oci/bounds.h"
#include "oci/folder_blocks.h"

namespace unclone::oci {
namespace {

constexpr int kInodeSize = 256;
constexpr std::uint64_t kBlocksInGroup = 8 * kPageSize;
/// When every such file system says it was made.
constexpr std::uint32_t kMadeAt = 1'700'000'000;

Result<void> ext2(errcode_t code) {
  if (code == 0) return {};
  if (code < EXT2_ET_BASE) return system_failure(static_cast<int>(code), "write the image's layer");
  return fail(Fault::internal, "cannot write the image's layer: {}", error_message(code));
}

/// To an overlay, such a device would hide the file of that name in the layers below.
bool is_overlay_whiteout(const Node& node) {
  return S_ISCHR(node.inode.mode) && node.inode.device == 0;
}

std::uint8_t type_in_folder(mode_t mode) {
  switch (mode & S_IFMT) {
    case S_IFDIR:
      return EXT2_FT_DIR;
    case S_IFLNK:
      return EXT2_FT_SYMLINK;
    case S_IFCHR:
      return EXT2_FT_CHRDEV;
    case S_IFBLK:
      return EXT2_FT_BLKDEV;
    case S_IFIFO:
      return EXT2_FT_FIFO;
    default:
      return EXT2_FT_REG_FILE;
  }
}

/// A node that a name leads to, as an inode.
struct Placed {
  const Node* node = nullptr;
  std::string_view name;
  ext2_ino_t number = 0;
  ext2_ino_t parent = 0;
  std::uint32_t links = 0;
};

struct Plan {
  static Plan of(const Node& top) {
    Plan plan;
    plan.inodes.push_back({&top, "/", EXT2_ROOT_INO, EXT2_ROOT_INO, 2});
    // The list grows on the way, and each folder's inodes come to lie together.
    for (std::size_t next = 0; next < plan.inodes.size(); ++next) {  // NOLINT(*-loop-convert)
      plan.add_children(plan.inodes[next]);
    }
    return plan;
  }

  void add_children(Placed& parent) {
    // Generous, as blocks that stay free are holes. Two are for attributes and for extents.
    blocks += 3 + ((parent.node->children.size() + 9) / 10) + (parent.node->inode.runs.size() / 64);
    for (const Run& run : parent.node->inode.runs)
      blocks += run.count + (run.count / kBlocksInGroup);
    for (const auto& [name, node] : parent.node->children) {
      if (is_overlay_whiteout(*node)) continue;
      Placed*& placed = by_node[node];
      if (placed == nullptr) {
        const auto number = static_cast<ext2_ino_t>(EXT2_GOOD_OLD_FIRST_INO + inodes.size() - 1);
        placed = &inodes.emplace_back(node, name, number, parent.number);
      }
      ++placed->links;
      if (node->is_folder()) {
        ++placed->links;
        ++parent.links;
      }
    }
  }

  std::deque<Placed> inodes;
  std::unordered_map<const Node*, Placed*> by_node;
  std::uint64_t blocks = 0;
};

using FileSystem = std::unique_ptr<struct_ext2_filsys, void (*)(ext2_filsys)>;

Result<FileSystem> make_file_system(const Plan& plan, const Fd& file) {
  const std::uint64_t inodes = plan.inodes.size() + EXT2_GOOD_OLD_FIRST_INO;
  const std::uint64_t blocks =
      plan.blocks + (plan.blocks / 256) + (inodes * kInodeSize / kPageSize);
  const std::uint64_t groups = ((blocks + 256) / kBlocksInGroup) + 1;
  TRY(file.resize(groups * kBlocksInGroup * kPageSize));

  ext2_super_block wanted{};
  ext2fs_blocks_count_set(&wanted, groups * kBlocksInGroup);
  wanted.s_inodes_count = static_cast<std::uint32_t>(inodes + (16 * groups));
  wanted.s_log_block_size = 2;
  wanted.s_rev_level = EXT2_DYNAMIC_REV;
  wanted.s_inode_size = kInodeSize;
  wanted.s_log_groups_per_flex = 4;
  // No journal, and no copies of the superblock: it is never written again.
  wanted.s_feature_compat = EXT2_FEATURE_COMPAT_EXT_ATTR | EXT2_FEATURE_COMPAT_DIR_INDEX |
                            EXT4_FEATURE_COMPAT_SPARSE_SUPER2;
  wanted.s_feature_incompat = EXT2_FEATURE_INCOMPAT_FILETYPE | EXT3_FEATURE_INCOMPAT_EXTENTS |
                              EXT4_FEATURE_INCOMPAT_FLEX_BG;
  wanted.s_feature_ro_compat = EXT2_FEATURE_RO_COMPAT_SPARSE_SUPER |
                               EXT2_FEATURE_RO_COMPAT_LARGE_FILE |
                               EXT4_FEATURE_RO_COMPAT_HUGE_FILE | EXT4_FEATURE_RO_COMPAT_DIR_NLINK |
                               EXT4_FEATURE_RO_COMPAT_EXTRA_ISIZE;
  ext2_filsys made = nullptr;
  TRY(ext2(ext2fs_initialize(file.proc_path().c_str(), EXT2_FLAG_64BITS, &wanted, unix_io_manager,
                             &made)));
  FileSystem system(made, ext2fs_free);
  ext2_super_block& super = *system->super;
  system->now = super.s_mkfs_time = super.s_lastcheck = kMadeAt;
  std::memcpy(super.s_uuid, kHashSeed.data(), sizeof super.s_uuid);
  std::memcpy(super.s_hash_seed, kHashSeed.data(), sizeof super.s_hash_seed);
  super.s_def_hash_version = EXT2_HASH_HALF_MD4;
  super.s_flags = EXT2_FLAGS_UNSIGNED_HASH;
  super.s_max_mnt_count = -1;
  TRY(ext2(ext2fs_allocate_tables(made)));
  for (ext2_ino_t reserved = 1; reserved < EXT2_GOOD_OLD_FIRST_INO; ++reserved) {
    if (reserved != EXT2_ROOT_INO) ext2fs_inode_alloc_stats2(made, reserved, 1, 0);
  }
  return system;
}

/// An inode as it lies on the disk.
struct InodeRecord {
  ext2_inode* small() { return reinterpret_cast<ext2_inode*>(&fields); }

  ext2_inode_large fields{};
  std::array<char, kInodeSize - sizeof(ext2_inode_large)> attributes{};
};

InodeRecord record_of(const Inode& inode) {
  InodeRecord record;
  ext2_inode_large& fields = record.fields;
  fields.i_extra_isize = sizeof fields - EXT2_GOOD_OLD_INODE_SIZE;
  fields.i_mode = static_cast<std::uint16_t>(inode.mode);
  fields.i_uid = static_cast<std::uint16_t>(inode.user);
  fields.i_gid = static_cast<std::uint16_t>(inode.group);
  fields.osd2.linux2.l_i_uid_high = static_cast<std::uint16_t>(inode.user >> 16);
  fields.osd2.linux2.l_i_gid_high = static_cast<std::uint16_t>(inode.group >> 16);
  // Signed seconds, and two more bits for the years after 2038. e2fsck distrusts the fourth epoch.
  const auto seconds = std::clamp<std::int64_t>(inode.modified.tv_sec, INT32_MIN,
                                                (std::int64_t{2} << 32) + INT32_MAX);
  const auto epoch = static_cast<std::uint32_t>((seconds - INT32_MIN) >> 32);
  const auto nanoseconds =
      static_cast<std::uint32_t>(std::clamp<std::int64_t>(inode.modified.tv_nsec, 0, 999'999'999));
  fields.i_mtime = fields.i_atime = fields.i_ctime = static_cast<std::uint32_t>(seconds);
  fields.i_mtime_extra = fields.i_atime_extra = fields.i_ctime_extra = nanoseconds << 2 | epoch;
  if (S_ISCHR(inode.mode) || S_ISBLK(inode.mode)) {
    const std::uint32_t low = minor(inode.device);
    const std::uint32_t number = (low & 0xff) | major(inode.device) << 8 | (low & ~0xffU) << 12;
    fields.i_block[number <= 0xffff ? 0 : 1] = number;
  }
  return record;
}

/// Pages that are to be copied from the spool to their blocks.
struct Copy {
  std::uint64_t from = 0;
  std::uint64_t to = 0;
  std::uint64_t count = 0;
};

class InodeWriter {
 public:
  InodeWriter(ext2_filsys system, const Plan& plan, const Fd& file)
      : system_(system), plan_(&plan), file_(&file) {}

  Result<void> write(const Placed& placed) {
    const Inode& inode = placed.node->inode;
    InodeRecord record = record_of(inode);
    if (placed.links > kMostHardLinks && !S_ISDIR(inode.mode)) {
      return fail(Fault::too_large, "a file may have at most {} names", kMostHardLinks);
    }
    // For a folder, 1 stands for too many to count.
    record.fields.i_links_count =
        static_cast<std::uint16_t>(placed.links > kMostHardLinks ? 1 : placed.links);
    ext2fs_inode_alloc_stats2(system_, placed.number, 1, S_ISDIR(inode.mode) ? 1 : 0);
    TRY(write_content(placed, record));
    TRY(ext2(ext2fs_write_inode_full(system_, placed.number, record.small(), kInodeSize)));
    return write_attributes(placed);
  }

  std::vector<Copy> take_copies() { return std::move(copies_); }

 private:
  Result<void> write_content(const Placed& placed, InodeRecord& record) {
    const Inode& inode = placed.node->inode;
    if (S_ISREG(inode.mode)) {
      TRY(ext2(ext2fs_inode_size_set(system_, record.small(), static_cast<off_t>(inode.size))));
      const std::vector<Copy> copies = TRY(allocate(placed.number, record, inode.runs));
      copies_.insert(copies_.end(), copies.begin(), copies.end());
      return {};
    }
    const std::string bytes = S_ISDIR(inode.mode) ? listing(placed) : inode.target;
    record.fields.i_size = static_cast<std::uint32_t>(bytes.size());
    if (bytes.size() < sizeof record.fields.i_block) {
      std::memcpy(record.fields.i_block, bytes.data(), bytes.size());
      return {};
    }
    if (bytes.size() > kPageSize) record.fields.i_flags |= EXT2_INDEX_FL;
    const std::array whole = {Run{.count = (bytes.size() + kPageSize - 1) / kPageSize}};
    for (const Copy& copy : TRY(allocate(placed.number, record, whole))) {
      TRY(file_->write_at(copy.to * kPageSize, std::string_view(bytes).substr(
                                                   copy.from * kPageSize, copy.count * kPageSize)));
    }
    return {};
  }

  std::string listing(const Placed& folder) const {
    std::vector<FolderName> names;
    for (const auto& [name, node] : folder.node->children) {
      if (is_overlay_whiteout(*node)) continue;
      names.push_back({name, plan_->by_node.at(node)->number, type_in_folder(node->inode.mode)});
    }
    return folder_blocks(folder.number, folder.parent, names);
  }

  /// Gives the inode blocks for `runs`, and returns what is to go where.
  Result<std::vector<Copy>> allocate(ext2_ino_t number, InodeRecord& record,
                                     std::span<const Run> runs) {
    ext2_extent_handle_t opened = nullptr;
    TRY(ext2(ext2fs_extent_open2(system_, number, record.small(), &opened)));
    const std::unique_ptr<ext2_extent_handle, void (*)(ext2_extent_handle_t)> extents(
        opened, ext2fs_extent_free);
    std::vector<Copy> copies;
    for (const Run& run : runs) {
      for (std::uint64_t done = 0; done < run.count; done += copies.back().count) {
        const blk64_t wanted = std::min<blk64_t>(run.count - done, EXT_INIT_MAX_LEN);
        blk64_t start = 0;
        blk64_t count = 0;
        TRY(ext2(ext2fs_new_range(system_, 0, next_block_, wanted, nullptr, &start, &count)));
        count = std::min(count, wanted);
        ext2fs_block_alloc_stats_range(system_, start, static_cast<blk_t>(count), 1);
        next_block_ = start + count;
        ext2fs_extent extent{.e_pblk = start,
                             .e_lblk = run.in_file + done,
                             .e_len = static_cast<std::uint32_t>(count)};
        TRY(ext2(ext2fs_iblk_add_blocks(system_, record.small(), count)));
        TRY(ext2(ext2fs_extent_insert(opened, EXT2_EXTENT_INSERT_AFTER, &extent)));
        TRY(ext2(ext2fs_extent_fix_parents(opened)));
        copies.push_back({run.in_spool + done, start, count});
      }
    }
    return copies;
  }

  Result<void> write_attributes(const Placed& placed) {
    if (placed.node->inode.attributes.empty()) return {};
    ext2_xattr_handle* opened = nullptr;
    TRY(ext2(ext2fs_xattrs_open(system_, placed.number, &opened)));
    const std::unique_ptr<ext2_xattr_handle, void (*)(ext2_xattr_handle*)> handle(
        opened, [](ext2_xattr_handle* done) { ext2fs_xattrs_close(&done); });
    TRY(ext2(ext2fs_xattrs_read(opened)));
    for (const auto& [name, value] : placed.node->inode.attributes) {
      const errcode_t code = ext2fs_xattr_set(opened, name.c_str(), value.data(), value.size());
      if (name.starts_with("system.") && (code == EINVAL || code == ENOMEM)) {
        return fail(Fault::invalid, "{} is not an ACL", name);
      }
      TRY(ext2(code));
    }
    return {};
  }

  ext2_filsys system_;
  const Plan* plan_;
  const Fd* file_;
  blk64_t next_block_ = 0;
  std::vector<Copy> copies_;
};

/// Writes all but the files' content, and returns where that goes.
Result<std::vector<Copy>> write_structure(const Plan& plan, const Fd& file) {
  // libext2fs has a buffer and a list of messages that all its file systems share.
  static std::mutex library;
  const std::scoped_lock turn(library);
  initialize_ext2_error_table();
  const FileSystem system = TRY(make_file_system(plan, file));
  InodeWriter writer(system.get(), plan, file);
  for (const Placed& placed : plan.inodes) {
    TRY(check_interrupted());
    const Result<void> written = writer.write(placed);
    if (!written) return Failure(about(shown(placed.name), written).error());
  }
  TRY(ext2(ext2fs_flush(system.get())));
  return writer.take_copies();
}

Result<void> copy_content(std::vector<Copy> copies, const Fd& spool, const Fd& file) {
  constexpr std::uint64_t kPagesAtOnce = 64;
  constexpr std::uint64_t kFreeEvery = 64 * kMiB;
  std::ranges::sort(copies, {}, &Copy::from);
  std::string buffer(kPagesAtOnce * kPageSize, '\0');
  std::uint64_t freed = 0;
  for (const Copy& copy : copies) {
    for (std::uint64_t done = 0; done < copy.count; done += kPagesAtOnce) {
      TRY(check_interrupted());
      const std::uint64_t from = (copy.from + done) * kPageSize;
      const std::size_t size = std::min(copy.count - done, kPagesAtOnce) * kPageSize;
      const std::size_t got = TRY(spool.read_at(from, std::span(buffer).first(size)));
      TRY(file.write_at((copy.to + done) * kPageSize, {buffer.data(), got}));
      if (from - freed < kFreeEvery) continue;
      // Where this works, the host never holds the content twice.
      ::fallocate(spool.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
                  static_cast<off_t>(from));
      freed = from;
    }
  }
  return {};
}

}  // namespace

Result<void> write_ext4(const Node& root, const Fd& spool, const Path& file) {
  Node lost{.inode = {.mode = S_IFDIR | 0700}};
  Node upper = root;
  const Node top{.children = {{"lost+found", &lost}, {"upper", &upper}}};
  const Plan plan = Plan::of(top);
  const Fd disk = TRY(Fd::open(file, O_RDWR | O_CREAT | O_TRUNC));
  return copy_content(TRY(write_structure(plan, disk)), spool, disk);
}

}  // namespace unclone::oci
