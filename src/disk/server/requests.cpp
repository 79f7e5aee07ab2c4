#include "disk/server/requests.h"

#include <fcntl.h>
#include <linux/fuse.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace unclone::disk {
namespace {

constexpr std::uint64_t kDiskNode = FUSE_ROOT_ID + 1;
/// Of the protocol: that of Linux 5.2.
constexpr std::uint32_t kMinorVersion = 31;
/// FOPEN_NOFLUSH and FOPEN_PARALLEL_DIRECT_WRITES, which older kernels ignore.
constexpr std::uint32_t kNewerOpenFlags = (1U << 5U) | (1U << 6U);
constexpr std::uint64_t kValidSeconds = 1'000'000'000;

/// The most that an ordinary user's pipe may hold.
constexpr int kPipeSize = kMiB;
/// The answer to the largest read fits in that, with its header, even if it is not aligned.
constexpr std::uint16_t kMostPages = (kPipeSize / kPageSize) - 2;
constexpr std::uint32_t kLargestWrite = kMostPages * kPageSize;
constexpr std::uint64_t kSmallestSplice = 32 * kKiB;

template <class Struct>
std::string_view as_text(const Struct& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// An older kernel's may be shorter.
template <class Struct>
Struct take_struct(std::string_view& bytes) {
  Struct value{};
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&value), sizeof value));
  return value;
}

fuse_attr attributes_of(std::uint64_t node, std::uint64_t size) {
  const bool is_disk = node == kDiskNode;
  return {.ino = node,
          .size = is_disk ? size : 0,
          .mode = static_cast<std::uint32_t>(is_disk ? S_IFREG | 0600 : S_IFDIR | 0500),
          .nlink = 1,
          .uid = ::geteuid(),
          .gid = ::getegid(),
          .blksize = kPageSize};
}

}  // namespace

Result<void> Requests::take() {
  const ssize_t length = ::read(device_->get(), buffer_->data(), buffer_->size());
  if (length < 0) return fail_errno("read a FUSE request");
  length_ = length;
  is_busy_ = true;
  return {};
}

void Requests::finish() {
  if (std::exchange(is_busy_, false)) is_done_();
}

void Requests::reply(int error_number, std::string_view body) {
  finish();
  fuse_out_header header{static_cast<std::uint32_t>(sizeof header + body.size()), -error_number,
                         unique_};
  // NOLINTNEXTLINE(*-const-cast): the kernel only reads it
  const iovec content{const_cast<char*>(body.data()), body.size()};
  const std::array<iovec, 2> parts{{{&header, sizeof header}, content}};
  // After a failure nobody waits for it any more.
  std::ignore = ::writev(device_->get(), parts.data(), parts.size());
}

template <class Body>
void Requests::reply_with(const Body& body) {
  reply(0, as_text(body));
}

void Requests::reply_to_change(const Result<void>& outcome, std::string_view body) {
  if (outcome) return reply(0, body);
  reply(outcome.error().fault == Fault::no_space ? ENOSPC : EIO);
}

void Requests::answer() {
  std::string_view rest(buffer_->data(), length_);
  const auto header = take_struct<fuse_in_header>(rest);
  unique_ = header.unique;
  switch (header.opcode) {
    case FUSE_READ: {
      const auto wanted = take_struct<fuse_read_in>(rest);
      return read({wanted.offset, std::min<std::uint64_t>(wanted.size, buffer_->size())});
    }
    case FUSE_WRITE: {
      const auto given = take_struct<fuse_write_in>(rest);
      rest = rest.substr(0, given.size);
      return reply_to_change(disk_->write(given.offset, rest),
                             as_text(fuse_write_out{static_cast<std::uint32_t>(rest.size())}));
    }
    case FUSE_FSYNC:
      return reply_to_change(disk_->flush());
    case FUSE_INIT:
      return reply_with(fuse_init_out{.major = FUSE_KERNEL_VERSION,
                                      .minor = kMinorVersion,
                                      .flags = FUSE_BIG_WRITES | FUSE_MAX_PAGES,
                                      .max_write = kLargestWrite,
                                      .max_pages = kMostPages});
    case FUSE_LOOKUP:
      return reply_with(fuse_entry_out{.nodeid = kDiskNode,
                                       .entry_valid = kValidSeconds,
                                       .attr_valid = kValidSeconds,
                                       .attr = attributes_of(kDiskNode, disk_->size())});
    case FUSE_SETATTR: {
      const auto wanted = take_struct<fuse_setattr_in>(rest);
      if ((wanted.valid & FATTR_SIZE) == 0 || wanted.size != disk_->size()) return reply(EPERM);
      [[fallthrough]];
    }
    case FUSE_GETATTR:
      return reply_with(fuse_attr_out{.attr_valid = kValidSeconds,
                                      .attr = attributes_of(header.nodeid, disk_->size())});
    case FUSE_OPEN:
      return reply_with(fuse_open_out{.open_flags = FOPEN_DIRECT_IO | kNewerOpenFlags});
    case FUSE_STATFS:
      return reply_with(fuse_statfs_out{{.bsize = kPageSize, .frsize = kPageSize}});
    case FUSE_RELEASE:
      return reply(0);
    case FUSE_FORGET:
    case FUSE_BATCH_FORGET:
    case FUSE_INTERRUPT:
      return finish();
    default:
      return reply(ENOSYS);
  }
}

void Requests::read(Extent range) {
  const Overlay::Pieces pieces = disk_->find(range);
  const std::uint64_t length =
      pieces.list.empty() ? 0 : pieces.list.back().extent.end() - range.offset;
  const auto is_in_a_file = [](const Overlay::Piece& piece) { return piece.file != nullptr; };
  if (length >= kSmallestSplice && std::ranges::all_of(pieces.list, is_in_a_file)) {
    if (splice(pieces, length)) return;
    pipe_.reset();
  }
  if (!pieces.read(*buffer_)) return reply(EIO);
  reply(0, {buffer_->data(), length});
}

/// A user's pipes have a common limit, so it may well fail.
bool Requests::splice(const Overlay::Pieces& pieces, std::uint64_t length) {
  if (!pipe_) {
    Result<Pipe> made = Pipe::create();
    if (!made || ::fcntl(made->write_end.get(), F_SETPIPE_SZ, kPipeSize) < 0) return false;
    pipe_ = *std::move(made);
  }
  const fuse_out_header header{static_cast<std::uint32_t>(sizeof header + length), 0, unique_};
  if (!pipe_->write_end.write_all(as_text(header))) return false;
  for (const auto& [extent, file] : pieces.list) {
    for (auto at = static_cast<loff_t>(extent.offset); std::cmp_less(at, extent.end());) {
      if (::splice(file->get(), &at, pipe_->write_end.get(), nullptr, extent.end() - at,
                   SPLICE_F_NONBLOCK) <= 0) {
        return false;
      }
    }
  }
  finish();
  return std::cmp_equal(
      ::splice(pipe_->read_end.get(), nullptr, device_->get(), nullptr, header.len, 0), header.len);
}

}  // namespace unclone::disk
