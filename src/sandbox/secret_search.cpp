#include "sandbox/secret_search.h"

#include <set>

#include "base/choice.h"
#include "base/text/text.h"
#include "delta/merge.h"
#include "sandbox/memory_holders.h"
#include "scan/issued/stack_search.h"
#include "snapshots/secret_hits.h"

namespace unclone::sandbox {
namespace {

/// The guest's word is only a hint, so a failure leaves the place unnamed.
std::string name_holders(vm::ChosenVmm& chosen, const vm::Guest& guest,
                         std::span<const scan::Hit> hits) {
  constexpr std::size_t kMostNamed = 4;
  const auto backend = chosen.get();
  if (!backend) return {};
  wire::FindHolders request;
  for (const scan::Hit& hit : hits) {
    const auto longest = std::ranges::max_element(hit.pieces, {}, &Extent::length);
    if (longest == hit.pieces.end()) continue;
    request.frames.push_back((*backend)->physical_address(guest.blueprint.size, longest->offset) /
                             kPageSize);
  }
  std::vector<std::string> names;
  for (const wire::Holder& holder : guest.call(request, 10s).value_or(wire::Holders()).holders) {
    const std::string name = name_of_process(holder);
    if (names.size() < kMostNamed && std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return join(names, " and ");
}

std::vector<scan::Hit> hits_of(std::size_t secret, std::vector<scan::Hit> hits) {
  std::erase_if(hits, [&](const scan::Hit& hit) { return hit.secret != secret; });
  return hits;
}

/// The image, and then the patch's deltas.
std::vector<scan::Source> sources_of_memory(const snapshots::Snapshot& snapshot) {
  const snapshots::MemoryImage& memory = *snapshot.memory;
  const auto map = [&image = memory.image](const Extents& runs) -> Result<scan::Image> {
    if (!runs.empty()) TRY(image.wait_for_all());
    return scan::Image::map(image.file(), runs);
  };
  std::vector<scan::Source> sources = scan::sources_of(snapshot.patch);
  sources.insert(sources.begin(),
                 {memory.id.text, memory.image.data(), memory.image.data(), memory.origins, map});
  return sources;
}

Result<void> drop_hidden_pages(vm::Guest& guest, snapshots::Snapshot& snapshot,
                               const std::set<std::size_t>& sources) {
  if (sources.empty()) return {};
  if (sources.contains(0)) {
    guest.tainted_image = snapshot.memory->id;
    return snapshots::flatten(snapshot);
  }
  for (const std::size_t source : sources)
    snapshot.patch = TRY(delta::merge(snapshot.patch, source - 1, source, delta::Delta::in_memory));
  guest.patch = snapshot.patch;
  snapshot.describe_content();
  return {};
}

Result<void> drop_hidden_blocks(const Path& work, const vm::Guest& guest,
                                snapshots::Snapshot& snapshot,
                                const std::set<std::size_t>& sources) {
  if (sources.empty()) return {};
  for (const std::size_t source : sources) {
    snapshot.disk = TRY(delta::merge(snapshot.disk, source, source + 1,
                                     std::bind_front(delta::Delta::on_disk, work)));
  }
  snapshot.describe_content();
  return guest.disk->replace(snapshot.disk);
}

}  // namespace

Result<std::uint64_t> search_for_secrets(vm::Factory& vms, vm::Guest& guest,
                                         std::span<const snapshots::IssuedValue> issued,
                                         snapshots::Snapshot& snapshot, scan::KnownTraces& known,
                                         std::string_view tenant) {
  if (issued.empty()) return 0;
  std::vector<std::string_view> values;
  values.reserve(issued.size());
  for (const snapshots::IssuedValue& value : issued) values.push_back(value.value.reveal());
  const auto in_memory = scan::search_stack(sources_of_memory(snapshot), values, known, tenant);
  const auto on_disk = scan::search_stack(scan::sources_of(snapshot.disk), values, known, tenant);
  for (const auto* const search : {&in_memory, &on_disk}) {
    if (*search) continue;
    if (search->error().fault != Fault::refused) return Failure(search->error());
    for (const snapshots::IssuedValue& value : issued)
      snapshots::note_hit(snapshot, value, "perhaps there: " + search->error().message);
    return 0;
  }
  std::set<std::size_t> hiding_in_memory;
  std::set<std::size_t> hiding_on_disk;
  // A question can make the guest read all its page tables.
  int questions_left = 4;
  for (std::size_t secret = issued.size(); secret-- > 0;) {
    const std::vector<scan::Hit> memory = hits_of(secret, in_memory->hits);
    const std::vector<scan::Hit> disk = hits_of(secret, on_disk->hits);
    if (memory.empty() && disk.empty()) {
      hiding_in_memory.insert(in_memory->hiding[secret].begin(), in_memory->hiding[secret].end());
      hiding_on_disk.insert(on_disk->hiding[secret].begin(), on_disk->hiding[secret].end());
      continue;
    }
    const std::string holders =
        !memory.empty() && questions_left-- > 0 ? name_holders(vms.vmm, guest, memory) : "";
    std::string place = "in the memory of " + holders;
    if (holders.empty())
      place = disk.empty() ? "in memory, such as a file's or a pipe's" : "on the disk";
    const scan::Encoding encoding = (memory.empty() ? disk : memory).front().encoding;
    if (encoding != scan::Encoding::plain) place += ", as " + name_of(encoding);
    snapshots::note_hit(snapshot, issued[secret], std::move(place));
  }
  TRY(drop_hidden_pages(guest, snapshot, hiding_in_memory));
  TRY(drop_hidden_blocks(vms.settings.work_folder(), guest, snapshot, hiding_on_disk));
  return in_memory->searched + on_disk->searched;
}

}  // namespace unclone::sandbox
