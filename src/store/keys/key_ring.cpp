#include "store/keys/key_ring.h"

#include "base/io/work_folder.h"
#include "store/format.h"
#include "store/keys/cipher.h"
#include "store/keys/master_key.h"
#include "wire/codec.h"

namespace unclone::store {
namespace {

constexpr auto kRingLockWait = 120s;

Result<std::string> wrap_root(const Secret& root, const std::vector<Secret>& master_keys) {
  WrappedRoots ring;
  for (const Secret& key : master_keys)
    ring.copies.push_back(TRY(lock_up(key, kKeyRing, root.reveal())));
  return frame(wire::encode(ring));
}

Result<Secret> load_or_make_key(const KeySource& source) {
  if (lacks_key_file(source)) TRY(save_master_key(source.file, Secret::random(kKeySize)));
  return load_master_key(source);
}

}  // namespace

Result<Secret> KeyRing::open() {
  const std::scoped_lock lock(mutex_);
  const Fd guard = TRY(lock_file(lock_, kRingLockWait));
  if (!TRY(back_end_->size(kKeyRing))) TRY(create());
  return unwrap();
}

Result<void> KeyRing::create() {
  if (!TRY(back_end_->list(kManifests)).empty()) {
    return fail(Fault::damaged, "the store's key ring is missing, and its snapshots need it");
  }
  const Secret master_key = TRY(load_or_make_key(source_));
  return back_end_->create(kKeyRing, TRY(wrap_root(Secret::random(kKeySize), {master_key})));
}

Result<Secret> KeyRing::unwrap() {
  if (lacks_key_file(source_)) {
    return fail(Fault::denied, "{} is missing, and the store needs it", describe_key(source_));
  }
  const Secret master_key = TRY(load_master_key(source_));
  const std::string bytes = TRY(back_end_->read(kKeyRing, std::nullopt));
  const auto ring =
      TRY(about("the store's key ring",
                wire::decode<WrappedRoots>(TRY(unframe("the store's key ring", bytes)), 2)));
  for (const std::string& copy : ring.copies) {
    std::optional<std::string> plain = unlock(master_key, kKeyRing, copy);
    if (!plain) continue;
    Secret root = Secret::take(*plain);
    // A rotation was cut short after the file was replaced, so the old key still works.
    if (&copy != &ring.copies.front())
      best_effort(back_end_->write(kKeyRing, TRY(wrap_root(root, {master_key}))));
    return root;
  }
  return fail(Fault::denied, "{} is the wrong key for this store", describe_key(source_));
}

Result<void> KeyRing::rotate() {
  const std::scoped_lock lock(mutex_);
  if (!source_.command.empty()) {
    return fail(Fault::invalid,
                "the master key comes from a command; name the source of the new one");
  }
  const Fd guard = TRY(lock_file(lock_, kRingLockWait));
  const Secret root = TRY(unwrap());
  const Secret fresh = Secret::random(kKeySize);
  // Both keys open the ring while the file changes from one to the other.
  TRY(back_end_->write(kKeyRing, TRY(wrap_root(root, {TRY(load_master_key(source_)), fresh}))));
  TRY(save_master_key(source_.file, fresh));
  return back_end_->write(kKeyRing, TRY(wrap_root(root, {fresh})));
}

Result<void> KeyRing::rotate_to(const KeySource& source) {
  const std::scoped_lock lock(mutex_);
  const Fd guard = TRY(lock_file(lock_, kRingLockWait));
  const Secret root = TRY(unwrap());
  const Secret fresh = TRY(load_or_make_key(source));
  // A command that makes up a key on each call would lock the store for good.
  if (TRY(load_master_key(source)).reveal() != fresh.reveal()) {
    return fail(Fault::invalid, "{} is not the same each time", describe_key(source));
  }
  TRY(back_end_->write(kKeyRing, TRY(wrap_root(root, {fresh}))));
  source_ = source;
  return {};
}

}  // namespace unclone::store
