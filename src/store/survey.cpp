#include "store/survey.h"

#include <algorithm>

#include "base/process/parallel.h"
#include "store/manifest.h"
#include "store/vault.h"

namespace unclone::store {
namespace {

Result<std::string> write_stamp(Vault& vault) {
  std::string stamp = random_id();
  TRY(vault.back_end->write(kStamp, stamp));
  return stamp;
}

/// Empty if it is missing or damaged.
template <class T>
Result<std::optional<T>> if_sound(Result<T> result) {
  if (!result && result.error().fault == Fault::damaged) return std::nullopt;
  return if_found(std::move(result));
}

/// Its key is read each time, as a removal begins with that.
Result<bool> is_usable(Vault& vault, const Survey& survey, const std::string& name,
                       const Inventory& inventory) {
  const auto is_marked = [&](const Pack& pack) { return survey.marked.contains(pack.name); };
  if (std::ranges::any_of(inventory.packs, is_marked)) return false;
  return TRY(if_sound(load_object_key(vault, name, inventory.key_id))).has_value();
}

Result<void> check_packs(Vault& vault, const std::vector<Pack>& packs) {
  const std::size_t lanes = vault.trust > 0s ? vault.lanes : 1;
  return in_parallel(packs.size(), lanes, [&](std::size_t i) -> Result<void> {
    if (TRY(vault.back_end->size(kPacks + packs[i].name)) == packs[i].size) return {};
    return fail(Fault::damaged, "pack {} is missing or truncated", packs[i].name);
  });
}

}  // namespace

Result<Survey> Survey::take(Vault& vault) {
  Survey survey;
  std::string stamp;
  TRY(in_parallel(2, 2, [&](std::size_t job) -> Result<void> {
    if (job == 0) {
      survey.marked = TRY(vault.marks.all());
    } else {
      stamp = TRY(if_found(vault.back_end->read(kStamp, Extent{0, kIdDigits}))).value_or("");
    }
    return {};
  }));
  const std::scoped_lock lock(vault.surveying);
  if (stamp.empty()) stamp = TRY(write_stamp(vault));
  if (stamp == vault.stamp) return survey;
  TRY(vault.stamp.empty() ? refresh_index(vault)
                          : vault.index.refresh(*vault.back_end, vault.lanes, nullptr));
  vault.stamp = stamp;
  return survey;
}

Result<void> renew_stamp(Vault& vault) {
  const std::scoped_lock lock(vault.surveying);
  vault.stamp = TRY(write_stamp(vault));
  return {};
}

Result<bool> object_seems_whole(Vault& vault, const Survey& survey, const std::string& name) {
  TRY(check_object_name(name));
  std::optional<ChunkIndex::Known> known = vault.index.find_object(name);
  if (known && !known->trusted_until.passed() &&
      TRY(is_usable(vault, survey, name, *known->inventory))) {
    return true;
  }
  const std::optional<Listed> file = TRY(vault.back_end->look(kManifests + name));
  if (!file) return false;
  if (!known || file->version.empty() || known->version != file->version) {
    std::optional<Manifest> manifest = TRY(if_sound(load_manifest(vault, name)));
    if (!manifest) return false;
    known = {file->version, std::make_shared<const Inventory>(std::move(manifest->inventory))};
  }
  if (!TRY(is_usable(vault, survey, name, *known->inventory))) return false;
  if (const Result<void> there = check_packs(vault, known->inventory->packs); !there) {
    if (there.error().fault == Fault::damaged) return false;
    return Failure(there.error());
  }
  known->trusted_until = vault.trust;
  vault.index.note(name, *std::move(known));
  return true;
}

}  // namespace unclone::store
