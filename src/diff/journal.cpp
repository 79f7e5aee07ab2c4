// The format is in the kernel's Documentation/filesystems/ext4/journal.rst.
#include "diff/journal.h"

#include <endian.h>

namespace unclone::diff {
namespace {

constexpr std::string_view kJournalMagic = "\xc0\x3b\x39\x98";
constexpr std::size_t kJournalHeaderSize = 12;

// The types of its own blocks.
constexpr std::uint32_t kDescriptorBlock = 1;
constexpr std::uint32_t kCommitBlock = 2;
constexpr std::uint32_t kRevocationBlock = 5;

// Its features.
constexpr std::uint32_t kHasRevocations = 0x1;
constexpr std::uint32_t kHasWideNumbers = 0x2;
constexpr std::uint32_t kHasChecksums = 0x10;

// The flags of a tag.
constexpr std::uint32_t kBeganWithMagic = 0x1;
constexpr std::uint32_t kHasNoUuid = 0x2;
constexpr std::uint32_t kIsLastTag = 0x8;

std::uint32_t word_at(std::string_view block, std::size_t offset) {
  return be32toh(number_at<std::uint32_t>(block, offset));
}

/// The journal is a ring. This goes round it at most once.
struct Replay {
  Result<std::uint64_t> place_of(std::uint64_t block) const {
    const Stretch stretch = Stretch::at(journal, block * kPageSize);
    if (stretch.on_medium) return *stretch.on_medium;
    return fail(Fault::guest, "the journal has a hole");
  }

  Result<std::uint64_t> take_block() {
    if (blocks_left-- == 0) return fail(Fault::guest, "the journal has no end");
    const std::uint64_t block = next++;
    if (next >= end) next = first;
    return place_of(block);
  }

  /// Each of its tags says where the next block of the journal belongs.
  Result<void> read_descriptor(std::string_view block) {
    const bool is_wide = (features & kHasWideNumbers) != 0;
    const bool has_checksums = (features & kHasChecksums) != 0;
    const std::size_t plain_size = is_wide ? 12 : 8;
    const std::size_t tag_size = has_checksums ? 16 : plain_size;
    if (has_checksums) block.remove_suffix(4);
    for (std::size_t at = kJournalHeaderSize; at + tag_size <= block.size();) {
      const std::uint64_t high = is_wide ? word_at(block, at + 8) : 0;
      const std::uint32_t flags = word_at(block, at + 4);
      const std::string_view start = (flags & kBeganWithMagic) != 0 ? kJournalMagic : "";
      const std::uint64_t place = TRY(take_block());
      written[((high << 32) | word_at(block, at)) * kPageSize] = {place, std::string(start)};
      if ((flags & kIsLastTag) != 0) break;
      at += tag_size + ((flags & kHasNoUuid) != 0 ? 0 : 16);
    }
    return {};
  }

  /// Those blocks were freed, and may hold a file's data by now.
  void read_revocations(std::string_view block) {
    const std::size_t size = (features & kHasWideNumbers) != 0 ? 8 : 4;
    block = block.substr(0, word_at(block, kJournalHeaderSize));
    for (std::size_t at = kJournalHeaderSize + 4; at + size <= block.size(); at += size) {
      const std::uint64_t high = size == 8 ? word_at(block, at) : 0;
      revoked.push_back(((high << 32) | word_at(block, at + size - 4)) * kPageSize);
    }
  }

  Result<LoggedBlocks> run() {
    LoggedBlocks committed;
    for (;;) {
      const std::string block = TRY(medium.read(TRY(take_block()), kPageSize));
      if (!block.starts_with(kJournalMagic) || word_at(block, 8) != transaction) return committed;
      const std::uint32_t type = word_at(block, 4);
      if (type == kDescriptorBlock) {
        TRY(read_descriptor(block));
      } else if (type == kRevocationBlock) {
        read_revocations(block);
      } else if (type == kCommitBlock) {
        for (auto& [offset, logged] : std::exchange(written, {}))
          committed[offset] = std::move(logged);
        for (const std::uint64_t offset : std::exchange(revoked, {})) committed.erase(offset);
        ++transaction;
      } else {
        return committed;
      }
    }
  }

  Medium& medium;
  const Runs& journal;
  std::uint32_t features = 0;
  std::uint64_t first = 0;
  std::uint64_t end = 0;
  std::uint64_t next = 0;
  std::uint64_t blocks_left = 0;
  std::uint32_t transaction = 0;
  /// By that transaction.
  LoggedBlocks written;
  std::vector<std::uint64_t> revoked;
};

}  // namespace

Result<LoggedBlocks> read_journal(Medium& medium, const Runs& journal) {
  Replay replay{medium, journal};
  const std::string super = TRY(medium.read(TRY(replay.place_of(0)), kPageSize));
  replay.end = word_at(super, 16);
  replay.first = word_at(super, 20);
  replay.transaction = word_at(super, 24);
  replay.next = word_at(super, 28);
  replay.features = word_at(super, 40);
  if (replay.next == 0) return LoggedBlocks();
  if (!super.starts_with(kJournalMagic) || word_at(super, 12) != kPageSize ||
      replay.end > journal.back().in_file.end() / kPageSize ||
      (replay.features & ~(kHasRevocations | kHasWideNumbers | kHasChecksums)) != 0) {
    return fail(Fault::guest, "the journal is not of the kind that a sandbox's disk has");
  }
  replay.blocks_left = replay.end;
  return replay.run();
}

}  // namespace unclone::diff
