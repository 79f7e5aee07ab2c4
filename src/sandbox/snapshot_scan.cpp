#include "sandbox/snapshot_scan.h"

#include <fcntl.h>

#include <set>

#include "base/digest.h"
#include "diff/confined.h"
#include "sandbox/memory_holders.h"
#include "sandbox/snakeoil.h"
#include "scan/issued/issued.h"

namespace unclone::sandbox {
namespace {

/// Before those that are no secrets are taken out. A toolchain's tests have thousands.
constexpr std::size_t kMostValues = 50'000;
/// Of a finding's files, and of its processes.
constexpr std::size_t kMostPlaces = 4;

struct ScannedPart {
  Secret read(Extent extent) const {
    std::string scratch(extent.length, '\0');
    Secret bytes(image.view(extent, scratch));
    wipe(scratch);
    return bytes;
  }

  std::string name;
  scan::Image image;
  scan::Report report;
};

/// One occurrence of a value.
struct Occurrence {
  const ScannedPart* part = nullptr;
  const scan::Finding* found = nullptr;
  Extent extent;
  /// The digest of the value that it is, or is the start of.
  std::string value;
  diff::Location file;
  std::vector<wire::Holder> processes;
  /// Why its file or its processes are not known.
  std::string trouble;
};

bool is_host_key(const std::string& path) {
  return std::ranges::any_of(wire::kHostKeyTypes, [&](std::string_view type) {
    return path == fmt::format("/run/unclone/ssh_host_{}_key", type) ||
           path == fmt::format("/etc/ssh/ssh_host_{}_key", type);
  });
}

bool is_in_renewed_file(const Occurrence& one) {
  return one.file.source == diff::Source::snakeoil || is_host_key(one.file.path);
}

bool lives_on(const wire::Holder& process) {
  return !process.restarts && !is_agent(process);
}

/// The places of all occurrences of one value in one part.
struct Places {
  void add(const Occurrence& one) {
    extents.push_back(one.extent);
    if (!one.file.path.empty()) files.insert(printable(one.file.path.substr(0, 1000)));
    for (const wire::Holder& process : one.processes) processes.emplace(process.pid, process);
    if (!one.trouble.empty()) trouble = one.trouble;
  }

  PlacedFinding describe(scan::Finding found, const std::string& part) const {
    found.offset = std::ranges::min(extents, {}, &Extent::offset).offset;
    found.count = extents.size();
    PlacedFinding placed{std::move(found), part};
    std::vector<std::string> phrases;
    for (const std::string& file : files) {
      if (placed.files.size() == kMostPlaces) break;
      placed.files.push_back(file);
      phrases.push_back("in " + file);
    }
    for (const auto& [pid, process] : processes) {
      if (placed.processes.size() == kMostPlaces) break;
      placed.processes.push_back(process);
      phrases.push_back("in the memory of " + name_of_process(process));
    }
    if (const std::size_t more = files.size() + processes.size() - phrases.size())
      phrases.push_back(fmt::format("in {} more", more));
    if (!trouble.empty()) phrases.push_back("in a place that cannot be named: " + trouble);
    if (phrases.empty()) {
      phrases.emplace_back(
          part == "memory" ? "in no process or file, but in the kernel's buffers or freed memory"
                           : "in no file, but in the blocks of one that was removed");
    }
    placed.where = join(phrases, ", and ");
    return placed;
  }

  std::vector<Extent> extents;
  std::set<std::string> files;
  std::map<std::int32_t, wire::Holder> processes;
  std::string trouble;
};

class SnapshotScan {
 public:
  SnapshotScan(vm::Factory& vms, const snapshots::Snapshot& snapshot)
      : vms_(&vms), snapshot_(&snapshot) {
    if (const auto& recipe = snapshot.manifest.blueprint.start_up)
      public_.insert(recipe->published.begin(), recipe->published.end());
  }

  Result<ScanOutcome> run(snapshots::LayerStore& layers, const scan::Scanner& scanner) {
    TRY(search(layers, scanner));
    TRY(name_files());
    name_cached_pages();
    TRY(add_loaded_keys());
    for (const Occurrence& one : stored_) {
      if (one.file.source == diff::Source::package) public_.insert(one.value);
    }
    recognise_cut_values(stored_, public_);
    for (auto* const all : {&in_memory_, &stored_}) {
      std::erase_if(*all, [&](const Occurrence& one) {
        return one.file.source == diff::Source::package || public_.contains(one.value);
      });
    }
    TRY(drop_testing_keys());
    TRY(name_processes());
    drop_renewed();
    return outcome();
  }

 private:
  Result<void> search(snapshots::LayerStore& layers, const scan::Scanner& scanner) {
    for (const std::string& digest : snapshot_->manifest.blueprint.layers) {
      layers_.push_back(TRY(layers.get(digest)));
      parts_.push_back({fmt::format("layer {}", layers_.size()),
                        TRY(scan::Image::map(TRY(Fd::open(layers_.back(), O_RDONLY))))});
    }
    parts_.push_back({"disk", TRY(snapshots::view_of(snapshot_->disk))});
    parts_.push_back({"memory", TRY(snapshots::view_of_memory(*snapshot_))});
    for (ScannedPart& part : parts_) {
      part.report = TRY(scanner.scan(part.image, kMostValues));
      for (const scan::Finding& found : part.report.findings) {
        for (const Extent& copy : found.copies)
          (&part == &memory() ? in_memory_ : stored_)
              .push_back({&part, &found, copy, found.value_digest});
      }
    }
    return {};
  }

  Result<void> name_files() {
    std::vector<diff::Spot> spots;
    spots.reserve(stored_.size());
    for (const Occurrence& one : stored_)
      spots.push_back({static_cast<std::size_t>(one.part - parts_.data()), one.extent.offset});
    auto located = diff::locate_in_cell({snapshot_->disk, layers_}, std::move(spots),
                                        vms_->settings.confinement);
    if (!located && located.error().fault == Fault::interrupted) return Failure(located.error());
    for (std::size_t at = 0; at < stored_.size(); ++at) {
      if (located) stored_[at].file = std::move((*located)[at]);
      if (!located) stored_[at].trouble = first_line(located.error().message);
      // The agent in a snapshot of catalog 5 does not replace that key.
      if (stored_[at].file.source == diff::Source::snakeoil &&
          !snapshot_->manifest.blueprint.start_up) {
        stored_[at].file.source = diff::Source::unknown;
      }
      if (public_.contains(stored_[at].value)) stored_[at].file.source = diff::Source::package;
    }
    return {};
  }

  /// A page of the page cache has the bytes of its file's page.
  void name_cached_pages() {
    const auto digest_of_page = [](const Occurrence& one, std::uint64_t within,
                                   std::uint64_t size) {
      std::string page(one.part->read({one.extent.offset - within, size}).reveal());
      page.resize(kPageSize);
      return std::pair(within, Digest().add(Secret::take(page).reveal()).finish());
    };
    std::map<std::pair<std::uint64_t, std::string>, const diff::Location*> pages;
    for (const Occurrence& one : stored_) {
      const std::uint64_t within = one.file.in_file % kPageSize;
      if (one.file.path.empty() || within > one.extent.offset) continue;
      const std::uint64_t left = one.file.file_size - one.file.in_file + within;
      pages[digest_of_page(one, within, std::min<std::uint64_t>(left, kPageSize))] = &one.file;
    }
    for (Occurrence& one : in_memory_) {
      const auto page = pages.find(digest_of_page(one, one.extent.offset % kPageSize, kPageSize));
      if (page != pages.end()) one.file = *page->second;
    }
  }

  /// A server that has loaded the snakeoil key holds it in a form that no rule sees.
  Result<void> add_loaded_keys() {
    const auto key = std::ranges::find_if(
        stored_.rbegin(), stored_.rend(),
        [](const Occurrence& one) { return one.file.source == diff::Source::snakeoil; });
    if (key == stored_.rend()) return {};
    for (const Secret& form : loaded_forms(key->part->read(key->extent).reveal())) {
      const std::array values = {form.reveal()};
      for (const scan::Hit& hit : TRY(scan::find_issued(memory().image, values))) {
        if (hit.encoding != scan::Encoding::plain || hit.pieces.empty()) continue;
        in_memory_.push_back(
            {&memory(), key->found, std::ranges::max(hit.pieces, {}, &Extent::length), key->value});
      }
    }
    return {};
  }

  /// Where a page ends within a value, the scan sees its start, and then what the next page has.
  void recognise_cut_values(const std::vector<Occurrence>& whole,
                            const std::set<std::string>& among) {
    constexpr std::size_t kTelling = 64;
    for (Occurrence& cut : in_memory_) {
      const std::uint64_t on_page = kPageSize - (cut.extent.offset % kPageSize);
      const std::uint64_t length = std::min(on_page, cut.extent.length);
      // A line break before the page's end is no part of what the scan saw.
      if (among.contains(cut.value) || length < kTelling || cut.extent.length + 2 < on_page ||
          cut.extent.length > on_page + kTelling) {
        continue;
      }
      const Secret start = cut.part->read({cut.extent.offset, length});
      const auto known = std::ranges::find_if(whole, [&](const Occurrence& one) {
        return one.extent.length > length && among.contains(one.value) &&
               one.part->read({one.extent.offset, length}).reveal() == start.reveal();
      });
      if (known != whole.end()) cut.value = known->value;
    }
  }

  /// Go's library has a key with the label TESTING KEY, which it changes as a program starts.
  Result<void> drop_testing_keys() {
    constexpr std::string_view kLabel = "PRIVATE KEY-----\n";
    constexpr std::size_t kMostTried = 16;
    std::vector<std::string> starts;
    std::vector<std::string> digests;
    for (const Occurrence& one : in_memory_) {
      const std::uint64_t on_page = kPageSize - (one.extent.offset % kPageSize);
      const Secret start =
          one.part->read({one.extent.offset, std::min(one.extent.length, on_page)});
      const std::size_t label = start.reveal().find(kLabel);
      if (label == std::string_view::npos || starts.size() == kMostTried) continue;
      starts.emplace_back("TESTING KEY-----\n");
      starts.back() += start.reveal().substr(label + kLabel.size(), 64);
      digests.push_back(one.value);
    }
    const std::vector<std::string_view> values(starts.begin(), starts.end());
    for (const ScannedPart& part :
         std::span(parts_).first(values.empty() ? 0 : parts_.size() - 1)) {
      for (const scan::Hit& hit : TRY(scan::find_issued(part.image, values))) {
        std::erase_if(in_memory_,
                      [&](const Occurrence& one) { return one.value == digests.at(hit.secret); });
      }
    }
    std::ranges::for_each(starts, [](std::string& start) { wipe(start); });
    return {};
  }

  Result<void> name_processes() {
    if (in_memory_.empty()) return {};
    std::vector<std::uint64_t> offsets;
    for (const Occurrence& one : in_memory_) {
      if (offsets.size() < scan::kMostFindings) offsets.push_back(one.extent.offset);
    }
    const auto holders = find_holders(*vms_, *snapshot_, offsets);
    if (!holders && holders.error().fault == Fault::interrupted) return Failure(holders.error());
    for (std::size_t at = 0; at < in_memory_.size(); ++at) {
      Occurrence& one = in_memory_[at];
      if (!holders || at >= holders->size()) {
        one.trouble = holders ? "there are too many" : first_line(holders.error().message);
        continue;
      }
      for (const wire::Holder& holder : (*holders)[at]) {
        if (holder.file.empty()) one.processes.push_back(holder);
        if (!holder.file.empty()) one.file = {holder.file};
      }
    }
    return {};
  }

  void drop_renewed() {
    std::vector<Occurrence> keys;
    std::ranges::copy_if(stored_, std::back_inserter(keys), is_in_renewed_file);
    std::ranges::copy_if(in_memory_, std::back_inserter(keys), is_in_renewed_file);
    for (const Occurrence& key : keys) renewed_.insert(key.value);
    recognise_cut_values(keys, renewed_);
    for (auto* const all : {&in_memory_, &stored_}) {
      std::erase_if(*all, [&](const Occurrence& one) {
        return renewed_.contains(one.value) && one.trouble.empty() &&
               (one.file.path.empty() || is_in_renewed_file(one)) &&
               std::ranges::none_of(one.processes, lives_on);
      });
    }
  }

  void report(const std::vector<Occurrence>& all, ScanOutcome& into) const {
    std::vector<std::pair<const Occurrence*, Places>> values;
    std::map<std::pair<const ScannedPart*, std::string>, std::size_t> positions;
    for (const Occurrence& one : all) {
      const auto [position, is_new] = positions.try_emplace({one.part, one.value}, values.size());
      if (is_new) values.emplace_back(&one, Places());
      values[position->second].second.add(one);
    }
    for (const auto& [first, places] : values) {
      if (into.findings.size() == scan::kMostFindings) {
        into.unfinished.push_back(first->part->name);
        return;
      }
      PlacedFinding& placed =
          into.findings.emplace_back(places.describe(*first->found, first->part->name));
      if (!renewed_.contains(first->value)) continue;
      placed.where += "; this is a copy of a key that each clone gets anew";
      if (!placed.processes.empty()) placed.where += ", so give the process on_clone = \"restart\"";
    }
  }

  ScanOutcome outcome() const {
    ScanOutcome found;
    report(stored_, found);
    report(in_memory_, found);
    for (const ScannedPart& part : parts_) {
      if (!part.report.complete) found.unfinished.push_back(part.name);
    }
    return found;
  }

  const ScannedPart& memory() const { return parts_.back(); }

  vm::Factory* vms_;
  const snapshots::Snapshot* snapshot_;
  std::vector<Path> layers_;
  /// The layers, the disk and the memory.
  std::vector<ScannedPart> parts_;
  /// In the order of their parts.
  std::vector<Occurrence> stored_;
  std::vector<Occurrence> in_memory_;
  /// The digests of values.
  std::set<std::string> public_;
  std::set<std::string> renewed_;
};

}  // namespace

Result<ScanOutcome> scan_snapshot(vm::Factory& vms, snapshots::LayerStore& layers,
                                  const snapshots::Snapshot& snapshot,
                                  const scan::Scanner& scanner) {
  return SnapshotScan(vms, snapshot).run(layers, scanner);
}

Result<void> require_clean(vm::Factory& vms, snapshots::LayerStore& layers,
                           const snapshots::Snapshot& snapshot, std::vector<std::string> allowed) {
  constexpr std::size_t kMostListed = 20;
  const scan::Scanner scanner = TRY(scan::Scanner::compile({.allow = std::move(allowed)}));
  const ScanOutcome outcome = TRY(scan_snapshot(vms, layers, snapshot, scanner));
  if (outcome.clean()) return {};
  std::vector<std::string> lines;
  lines.reserve(outcome.unfinished.size());
  for (const std::string& part : outcome.unfinished)
    lines.push_back(fmt::format("its {} has too much to go through", part));
  std::set<std::pair<std::string, std::string>> listed;
  for (const PlacedFinding& one : outcome.findings) {
    // A file is often in the page cache too.
    if (listed.emplace(one.found.fingerprint, one.where).second)
      lines.push_back(
          fmt::format("{} ({}) {}", one.found.fingerprint, one.found.preview, one.where));
  }
  if (const std::size_t count = lines.size(); count > kMostListed) {
    lines.resize(kMostListed);
    lines.push_back(fmt::format("and {} more", count - kMostListed));
  }
  return fail(Fault::failed,
              "every clone would hold what looks like a secret; give it at the claim instead, or "
              "name it in allow_secrets:\n  {}",
              join(lines, "\n  "));
}

Result<std::vector<std::string>> digests_of_findings(const Path& layer) {
  const scan::Image image = TRY(scan::Image::map(TRY(Fd::open(layer, O_RDONLY))));
  const scan::Report report = TRY(TRY(scan::Scanner::compile()).scan(image, kMostValues));
  std::vector<std::string> digests;
  digests.reserve(report.findings.size());
  for (const scan::Finding& found : report.findings) digests.push_back(found.value_digest);
  return digests;
}

}  // namespace unclone::sandbox
