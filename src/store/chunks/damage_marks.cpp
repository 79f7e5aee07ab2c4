#include "store/chunks/damage_marks.h"

namespace unclone::store {

void DamageMarks::add(const std::vector<Pack>& packs) {
  const std::scoped_lock lock(mutex_);
  bool writable = true;
  for (const Pack& pack : packs) {
    if (own_.insert(pack.name).second && writable) {
      writable = back_end_->write(kMarks + pack.name, "damaged\n").has_value();
    }
  }
}

Result<std::set<std::string>> DamageMarks::all() {
  std::set<std::string> packs;
  for (Listed& mark : TRY(back_end_->list(kMarks))) packs.insert(std::move(mark.name));
  const std::scoped_lock lock(mutex_);
  packs.insert(own_.begin(), own_.end());
  return packs;
}

}  // namespace unclone::store
