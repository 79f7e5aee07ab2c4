// The format is in the kernel's fs/erofs/erofs_fs.h. Debian has no library for it.
#include "diff/erofs.h"

#include <sys/stat.h>

#include <array>

namespace unclone::diff {
namespace {

constexpr std::uint32_t kErofsMagic = 0xe0f5e1e2;

/// An inode as it is stored, in the short or the long form.
struct StoredInode {
  Inode inode;
  /// Its extended attributes follow it, and then the end of its content if that is packed.
  Extent attributes;
  bool is_packed = false;
  /// The first block of its content, or the number of a device.
  std::uint32_t block = 0;
};

class Erofs : public FileSystem {
 public:
  Erofs(Medium& bytes, std::string_view super)
      : FileSystem(bytes),
        root_(number_at<std::uint16_t>(super, 14)),
        inodes_(std::uint64_t{number_at<std::uint32_t>(super, 40)} * kPageSize),
        shared_attributes_(std::uint64_t{number_at<std::uint32_t>(super, 44)} * kPageSize) {}

  Result<InodeNumber> top() override { return root_; }

  Result<Inode> inode(InodeNumber number) override {
    StoredInode stored = TRY(read_inode(number));
    Inode& found = stored.inode;
    if (S_ISDIR(found.mode)) found.size = 0;
    if (S_ISCHR(found.mode) || S_ISBLK(found.mode)) found.device = stored.block;
    if (S_ISLNK(found.mode)) found.target = TRY(read_target(number, found.size));
    if (stored.attributes.length > 0) TRY(read_attributes(stored.attributes, found));
    return std::move(found);
  }

  /// Each block has records, and then their names.
  Result<Entries> entries(InodeNumber folder) override {
    constexpr std::size_t kRecordSize = 12;
    const std::uint64_t size = TRY(read_inode(folder)).inode.size;
    const Runs content = TRY(runs(folder));
    Entries all;
    for (std::uint64_t offset = 0; offset < size; offset += kPageSize) {
      const std::string block =
          TRY(read(content, {offset, std::min<std::uint64_t>(kPageSize, size - offset)}));
      const auto name_start = [&](std::size_t at) -> std::size_t {
        return number_at<std::uint16_t>(block, at + 8);
      };
      const std::size_t names = name_start(0);
      if (names < kRecordSize) return fail(Fault::guest, "a layer has a malformed folder");
      for (std::size_t at = 0; at < names; at += kRecordSize) {
        const std::size_t start = name_start(at);
        const std::size_t end =
            at + kRecordSize < names ? name_start(at + kRecordSize) : block.find('\0', start);
        if (start >= std::min(end, block.size()))
          return fail(Fault::guest, "a layer has a malformed folder");
        std::string name = block.substr(start, end - start);
        if (name != "." && name != "..") all.emplace(name, number_at<std::uint64_t>(block, at));
      }
    }
    return all;
  }

  Result<Runs> runs(InodeNumber file) override {
    const StoredInode stored = TRY(read_inode(file));
    const std::uint64_t size = stored.inode.size;
    const std::uint64_t in_blocks =
        stored.is_packed && size > 0 ? (size - 1) / kPageSize * kPageSize : size;
    return Runs{{{0, in_blocks}, std::uint64_t{stored.block} * kPageSize},
                {{in_blocks, size - in_blocks}, stored.attributes.end()}};
  }

  /// An inode of the short form has no time of its own.
  Result<std::chrono::nanoseconds> modified(InodeNumber file) override {
    const std::uint64_t at = inodes_ + (file * 32);
    const bool is_long = (number_at<std::uint16_t>(TRY(medium.read(at, 2)), 0) & 1U) != 0;
    const std::string time = TRY(medium.read(is_long ? at + 32 : 1024 + 24, 4));
    return std::chrono::seconds(number_at<std::uint32_t>(time, 0));
  }

 private:
  Result<StoredInode> read_inode(InodeNumber number) const {
    const std::uint64_t at = inodes_ + (number * 32);
    std::string bytes = TRY(medium.read(at, 32));
    const auto format = number_at<std::uint16_t>(bytes, 0);
    const unsigned layout = (format >> 1U) & 7U;
    if (layout != 0 && layout != 2)
      return fail(Fault::guest, "a layer has a file that is compressed or in chunks");
    StoredInode stored{.inode = {.mode = number_at<std::uint16_t>(bytes, 4),
                                 .user = number_at<std::uint16_t>(bytes, 24),
                                 .group = number_at<std::uint16_t>(bytes, 26),
                                 .size = number_at<std::uint32_t>(bytes, 8)},
                       .is_packed = layout == 2,
                       .block = number_at<std::uint32_t>(bytes, 16)};
    const bool is_long = (format & 1U) != 0;
    if (is_long) {
      stored.inode.size = number_at<std::uint64_t>(bytes, 8);
      stored.inode.user = number_at<std::uint32_t>(bytes, 24);
      stored.inode.group = number_at<std::uint32_t>(bytes, 28);
    }
    const std::uint64_t words = number_at<std::uint16_t>(bytes, 2);
    stored.attributes = {at + (is_long ? 64 : 32), words == 0 ? 0 : 8 + (4 * words)};
    return stored;
  }

  /// Returns the room that it takes.
  Result<std::uint64_t> read_attribute(std::uint64_t at, Inode& into) const {
    constexpr std::array<std::string_view, 7> kPrefixes = {
        "",        "user.",    "system.posix_acl_access", "system.posix_acl_default", "trusted.",
        "lustre.", "security."};
    const std::string head = TRY(medium.read(at, 4));
    const std::size_t name_size = number_at<std::uint8_t>(head, 0);
    const std::size_t prefix = number_at<std::uint8_t>(head, 1);
    const std::size_t size = name_size + number_at<std::uint16_t>(head, 2);
    if (prefix >= kPrefixes.size()) return fail(Fault::guest, "a layer has an unknown attribute");
    const std::string body = TRY(medium.read(at + 4, size));
    into.attributes.emplace(std::string(kPrefixes.at(prefix)) + body.substr(0, name_size),
                            body.substr(name_size));
    return 4 + ((size + 3) / 4 * 4);
  }

  /// After a header come the numbers of those that it shares with other files, and then its own.
  Result<void> read_attributes(Extent place, Inode& into) const {
    constexpr std::size_t kHeaderSize = 12;
    const std::size_t shared = number_at<std::uint8_t>(TRY(medium.read(place.offset, 8)), 4);
    const std::string numbers = TRY(medium.read(place.offset + kHeaderSize, 4 * shared));
    for (std::size_t at = 0; at < numbers.size(); at += 4) {
      const std::uint64_t number = number_at<std::uint32_t>(numbers, at);
      TRY(read_attribute(shared_attributes_ + (4 * number), into));
    }
    for (std::uint64_t at = place.offset + kHeaderSize + numbers.size(); at < place.end();)
      at += TRY(read_attribute(at, into));
    return {};
  }

  InodeNumber root_;
  std::uint64_t inodes_;
  std::uint64_t shared_attributes_;
};

}  // namespace

Result<std::unique_ptr<FileSystem>> open_erofs(Medium& medium) {
  const std::string super = TRY(medium.read(1024, 128));
  if (number_at<std::uint32_t>(super, 0) != kErofsMagic) return nullptr;
  if (number_at<std::uint8_t>(super, 12) != 12)
    return fail(Fault::guest, "a layer's blocks are not of 4 KiB");
  return std::make_unique<Erofs>(medium, super);
}

}  // namespace unclone::diff
