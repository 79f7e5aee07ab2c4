#include "inspect/registrations.h"

#include <notes.h>
#include <unclone.h>

#include "inspect/draws.h"
#include "inspect/guards.h"

namespace unclone::inspect {
namespace {

constexpr std::string_view kTablePrefix = "/memfd:" UNCLONE_TABLE_NAME " ";
constexpr std::uint64_t kMostTableBytes = std::uint64_t{32} << 20;
constexpr std::size_t kMostNotes = 256;
constexpr std::uint32_t kLongestNote = 200;

class Collector {
 public:
  explicit Collector(const FrozenProcess& process) : process_(&process) {}

  Generators collect() && {
    read_draws(*process_, found_);
    using notes::FirstTable;
    if (const auto first = find_among_hooks_variables(*process_, FirstTable::kMark))
      add_table(*first + offsetof(FirstTable, table), *first + sizeof(FirstTable));
    for (const Mapping& mapping : process_->map) {
      if (mapping.name.starts_with(kTablePrefix)) add_table(mapping.start, mapping.end);
      if (mapping.wipe_on_fork) add_wipe_on_fork(mapping);
    }
    find_threads_in_mid_draw(*process_, small_states_, found_);
    return std::move(found_);
  }

 private:
  void note_gap(std::string why) { found_.note_gap(std::move(why)); }

  void add_range(const Range& range) {
    if (!is_own_memory(process_->map, range.address, range.size) ||
        (range.witness != 0 && !is_own_memory(process_->map, range.witness, range.size))) {
      // A key that was freed without a word may have gone back to the kernel.
      if (range.witness != 0 && !process_->read(range.address, 1)) return;
      return note_gap("it has registered memory that is not its own to write");
    }
    bytes_ += range.size;
    if (found_.ranges.size() == kMostRanges || bytes_ > kMostRangeBytes) {
      return note_gap("it has more generators than a restore can renew");
    }
    if (range.witness != 0 &&
        process_->read(range.address, range.size) != process_->read(range.witness, range.size)) {
      return;
    }
    if (range.size > 0) found_.ranges.push_back(range);
  }

  void add_guarded(const unclone_range& entry) {
    if (++guards_ > kMostRanges) return note_gap("it has more generators than a restore can renew");
    const auto guard = read_value<notes::Guard>(process_->read, entry.witness);
    if (!guard) return note_gap("its registrations cannot be read");
    if (!has_systems_seed(process_->read, *guard)) return;
    add_range({entry.address, entry.size, true, true});
    if (guard->draw_end != 0) small_states_.push_back(*guard);
  }

  void add_wipe_on_fork(const Mapping& mapping) {
    if (mapping.end - mapping.start > kLargestWipeOnFork) {
      return note_gap("it has marked over 1MiB with MADV_WIPEONFORK, which is left alone");
    }
    if (mapping.is_own) add_range({mapping.start, mapping.end - mapping.start});
  }

  void add_note(const unclone_range& entry) {
    if (++notes_ > kMostNotes) return note_gap("it has left too many notes");
    const std::string text =
        process_->read(entry.address, std::min(entry.size, kLongestNote)).value_or("");
    if (entry.action == UNCLONE_COVERED) {
      found_.covered.insert(text);
    } else if (entry.action == notes::kCryptographicGap) {
      found_.note_cryptographic_gap(text);
    } else {
      note_gap(text.empty() ? "it says so itself" : text);
    }
  }

  void add_entry(const unclone_range& entry) {
    const std::uint32_t action = entry.action & ~std::uint32_t{UNCLONE_FRESH_ONLY};
    if (action == UNCLONE_WIPE || action == UNCLONE_REFILL) {
      add_range({entry.address, entry.size, action == UNCLONE_REFILL, action != entry.action,
                 entry.witness});
    } else if (entry.action == notes::kRaise) {
      add_range({.address = entry.address, .size = entry.size, .shape = [](std::span<char> bytes) {
                   std::ranges::fill(bytes, 1);
                 }});
    } else if (entry.action == UNCLONE_COVERED || entry.action == UNCLONE_UNCOVERED ||
               entry.action == notes::kCryptographicGap) {
      add_note(entry);
    } else if (entry.action == notes::kGuarded) {
      add_guarded(entry);
    } else if (entry.action == notes::kAccountedFor) {
      if (const Mapping* module = process_->mapping_at(entry.address))
        found_.account_for(module->name);
    } else if (entry.action != 0 && entry.action != UNCLONE_TAKEN) {
      note_gap("it has registered memory in a way that this agent does not know");
    }
  }

  void add_table(std::uint64_t start, std::uint64_t end) {
    const std::uint64_t size = end - start;
    if (size > kMostTableBytes - table_bytes_) {
      return note_gap("it has more generators than a restore can renew");
    }
    table_bytes_ += size;
    const std::optional<std::string> bytes = process_->read(start, size);
    if (!bytes || size < sizeof(unclone_table)) return note_gap("its registrations cannot be read");
    const auto table = value_in<unclone_table>(*bytes, 0);
    if (table.format == 0) return;  // It is still being made.
    if (table.format != UNCLONE_TABLE_FORMAT) {
      return note_gap("its registrations are in a format that this agent does not know");
    }
    constexpr std::size_t kEntry = sizeof(unclone_range);
    for (std::size_t at = sizeof table; at + kEntry <= size; at += kEntry)
      add_entry(value_in<unclone_range>(*bytes, at));
  }

  const FrozenProcess* process_;
  Generators found_;
  std::vector<notes::Guard> small_states_;
  std::uint64_t bytes_ = 0;
  std::uint64_t table_bytes_ = 0;
  std::size_t notes_ = 0;
  std::size_t guards_ = 0;
};

}  // namespace

Generators read_registrations(const FrozenProcess& process) {
  return Collector(process).collect();
}

}  // namespace unclone::inspect
