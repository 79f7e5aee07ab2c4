#include "oci/flatten.h"

#include <archive.h>
#include <archive_entry.h>
#include <sys/sysmacros.h>

#include <limits>
#include <semaphore>
#include <utility>

#include "base/digest.h"
#include "base/heap.h"
#include "base/io/sparse.h"
#include "base/io/wait.h"
#include "oci/bounds.h"
#include "oci/ext4.h"
#include "oci/tar.h"
#include "oci/tree.h"
#include "wire/lifecycle.h"

namespace unclone::oci {
namespace {

bool is_kept_attribute(std::string_view name, mode_t mode) {
  if (name.starts_with("trusted.overlay.")) return false;
  if (name == "system.posix_acl_access") return !S_ISLNK(mode);
  if (name == "system.posix_acl_default") return S_ISDIR(mode);
  return (name.starts_with("user.") || name.starts_with("security.") ||
          name.starts_with("trusted.")) &&
         name.find('.') + 1 < name.size();
}

/// Returns the room that they take.
Result<std::size_t> read_attributes(archive_entry* header, Inode& inode) {
  const char* name = nullptr;
  const void* value = nullptr;
  std::size_t size = 0;
  std::size_t total = 0;
  archive_entry_xattr_reset(header);
  while (archive_entry_xattr_next(header, &name, &value, &size) == ARCHIVE_OK) {
    if (!is_kept_attribute(name, inode.mode)) continue;
    // Some tars have each of them twice, in two notations.
    const std::string_view bytes(static_cast<const char*>(value), size);
    if (!inode.attributes.emplace(name, bytes).second) continue;
    total += std::strlen(name) + size + 24;
    if (std::strlen(name) > kLongestName || total > kLargestAttributes) {
      return fail(Fault::too_large,
                  "extended attributes may have {} bytes together, and names of {}",
                  kLargestAttributes, kLongestName);
    }
  }
  return total;
}

Result<Inode> read_inode(archive_entry* header) {
  Inode inode{.mode = archive_entry_mode(header),
              .modified = {archive_entry_mtime(header), archive_entry_mtime_nsec(header)}};
  for (const la_int64_t id : {archive_entry_uid(header), archive_entry_gid(header)}) {
    if (id < 0 || std::cmp_greater_equal(id, std::numeric_limits<std::uint32_t>::max())) {
      return fail(Fault::invalid, "{} is not the ID of a user or a group", id);
    }
  }
  inode.user = static_cast<std::uint32_t>(archive_entry_uid(header));
  inode.group = static_cast<std::uint32_t>(archive_entry_gid(header));
  switch (inode.mode & S_IFMT) {
    case S_IFREG:
      inode.size = static_cast<std::uint64_t>(archive_entry_size(header));
      return inode;
    case S_IFLNK:
      inode.mode |= 0777;
      inode.target = text_or_empty(archive_entry_symlink(header));
      if (inode.target.empty()) return fail(Fault::invalid, "a symbolic link has no target");
      return inode;
    case S_IFCHR:
    case S_IFBLK:
      inode.device = archive_entry_rdev(header);
      if (major(inode.device) < (1U << 12) && minor(inode.device) < (1U << 20)) return inode;
      return fail(Fault::invalid, "Linux has no such device number");
    case S_IFDIR:
    case S_IFIFO:
      return inode;
    default:
      return fail(Fault::invalid, "an unknown kind of file");
  }
}

class Unpacker {
 public:
  Unpacker(const Fd& spool, Allowance& allowance, const Progress& progress)
      : spool_(&spool), allowance_(&allowance), progress_(&progress) {}

  Result<std::deque<Entry>> read_layer(const Layer& layer, const Blob& blob) {
    const Packing packing = TRY(packing_of(blob));
    Digest packed_digest;
    Digest plain_digest;
    const Stream stored = stream_of(blob);
    const Stream packed = [&]() -> Result<std::string_view> {
      const std::string_view piece = TRY(stored());
      if (packing != Packing::plain) packed_digest.add(piece);
      return piece;
    };
    const Stream unpacked = TRY(unpack(packed, packing));
    const Stream plain = [&]() -> Result<std::string_view> {
      const std::string_view piece = TRY(unpacked());
      TRY(count(piece.size()));
      plain_digest.add(piece);
      return piece;
    };
    std::deque<Entry> entries = TRY(read_entries(plain));
    // The digests cover whatever follows the tar's end, too.
    for (const Stream* const stream : {&plain, &packed}) {
      while (!TRY((*stream)()).empty()) TRY(check_interrupted());
    }
    const std::string found = plain_digest.finish();
    if (layer.packed) {
      TRY(layer.packed->check(packing == Packing::plain ? found : packed_digest.finish()));
    }
    TRY(layer.unpacked.check(found));
    return entries;
  }

 private:
  Result<void> count(std::size_t bytes) {
    constexpr std::uint64_t kTellEvery = 64 * kMiB;
    unpacked_ += bytes;
    if (unpacked_ % kTellEvery < bytes) {
      (*progress_)(Tell::detail, fmt::format("unpacked {}", format_size(unpacked_)));
    }
    return allowance_->take_unpacked(bytes);
  }

  Result<std::deque<Entry>> read_entries(const Stream& plain) {
    std::deque<Entry> entries;
    Tar tar = TRY(Tar::open(plain));
    while (archive_entry* const header = TRY(tar.next())) {
      Entry& entry = entries.emplace_back(text_or_empty(archive_entry_pathname(header)),
                                          text_or_empty(archive_entry_hardlink(header)));
      const Result<void> read = read_entry(tar, header, entry);
      if (!read) return Failure(about(shown(entry.path), read).error());
    }
    return entries;
  }

  Result<void> read_entry(Tar& tar, archive_entry* header, Entry& entry) {
    Inode& inode = entry.inode;
    std::size_t attributes = 0;
    if (entry.same_as.empty()) {
      inode = TRY(read_inode(header));
      attributes = TRY(read_attributes(header, inode));
    }
    const std::size_t target = entry.same_as.size() + inode.target.size();
    if (std::max(entry.path.size(), target) > kLongestPath) {
      return fail(Fault::invalid, "a path is longer than {} bytes", kLongestPath);
    }
    // A map's node is larger than the 24 bytes that were counted for each attribute.
    const std::size_t text =
        entry.path.size() + target + attributes + (96 * inode.attributes.size());
    const bool is_folder = entry.same_as.empty() && S_ISDIR(inode.mode);
    TRY(allowance_->take_entry(text, is_folder ? kPageSize : inode.size));
    return spool_content(tar, inode);
  }

  Result<void> spool_content(Tar& tar, Inode& inode) {
    const PieceSink keep = [&](std::uint64_t offset, std::string_view bytes) {
      const Run run{offset / kPageSize, spooled_, (bytes.size() + kPageSize - 1) / kPageSize};
      if (!inode.runs.empty() &&
          inode.runs.back().in_file + inode.runs.back().count == run.in_file) {
        inode.runs.back().count += run.count;
      } else {
        inode.runs.push_back(run);
      }
      spooled_ += run.count;
      return spool_->write_at(run.in_spool * kPageSize, bytes);
    };
    for (std::uint64_t at = 0; at < inode.size; at += buffer_.size()) {
      TRY(check_interrupted());
      const std::size_t wanted = std::min<std::uint64_t>(buffer_.size(), inode.size - at);
      const std::string_view piece = TRY(tar.read(std::span(buffer_).first(wanted)));
      TRY(for_each_nonzero(at, piece, keep));
      if (piece.size() < wanted) break;  // The rest is a hole.
    }
    return {};
  }

  const Fd* spool_;
  Allowance* allowance_;
  const Progress* progress_;
  std::string buffer_ = std::string(256 * kKiB, '\0');
  /// In pages.
  std::uint64_t spooled_ = 0;
  std::uint64_t unpacked_ = 0;
};

/// The next may begin once it is dropped.
Result<std::shared_ptr<void>> lock_flattening(const Progress& progress) {
  static std::counting_semaphore<kMostFlattenings> turns(kMostFlattenings);
  for (bool told = false; !turns.try_acquire_for(100ms); told = true) {
    TRY(check_interrupted());
    if (!told) progress(Tell::step, "waiting while other builds unpack their images");
  }
  return std::shared_ptr<void>(&turns, [](void* /*turns*/) {
    trim_heap();  // Or each build's thread would keep its heap.
    turns.release();
  });
}

}  // namespace

Result<void> flatten(std::span<const Layer> layers, std::span<const Blob> blobs,
                     std::uint64_t largest, const WorkFolder& work, const Progress& progress,
                     const Path& file) {
  const std::shared_ptr<void> turn = TRY(lock_flattening(progress));
  const Fd spool = TRY(work.make_nameless_file());
  Allowance allowance(largest);
  Tree tree(allowance);
  Unpacker unpacker(spool, allowance, progress);
  progress(Tell::step, "unpacking the image");
  for (std::size_t index = 0; index < layers.size(); ++index) {
    const std::string name = fmt::format("layer {} of {}", index + 1, layers.size());
    progress(Tell::detail, name);
    if (layers[index].size != blobs[index].size) {
      return fail(Fault::invalid, "{}: its size is not what the manifest says", name);
    }
    std::deque<Entry> entries = TRY(about(name, unpacker.read_layer(layers[index], blobs[index])));
    TRY(about(name, tree.add_layer(std::move(entries))));
  }
  for (const std::string_view pattern : wire::kPerMachineFiles) tree.remove_matching(pattern);
  progress(Tell::detail, "writing the file system");
  return write_ext4(tree.root(), spool, file);
}

}  // namespace unclone::oci
