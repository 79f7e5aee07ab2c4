#include "store/store.h"

#include "base/digest.h"
#include "base/file.h"
#include "base/work_folder.h"

namespace unclone::store {
namespace {

Result<Secret> load_master_key(const Path& folder, const Path& key_file) {
  const Fd turn = TRY(lock_file(folder / "key.lock", 60s));
  if (!path_exists(key_file)) {
    if (!TRY(list_folder(folder / "objects")).empty()) {
      return fail(Fault::damaged, "the master key {} is missing, and the snapshots in {} need it",
                  key_file, folder);
    }
    const Path unfinished = key_file.string() + ".new";
    TRY(make_folders(key_file.parent_path()));
    TRY(write_file(unfinished, Secret::random(kKeySize).reveal()));
    TRY(publish(unfinished, key_file));
  }
  std::string key = TRY(read_file(key_file));
  if (key.size() == kKeySize) return Secret::take(key);
  return fail(Fault::damaged, "the master key {} is not {} bytes long", key_file, kKeySize);
}

}  // namespace

Result<Store> Store::open(const Path& folder, const Path& key_file) {
  TRY(make_folders(folder / "objects"));
  Secret key = TRY(load_master_key(folder, key_file));
  return Store(folder, std::move(key));
}

Result<void> Store::put(const std::string& name, std::string description,
                        const std::function<Result<void>(ObjectWriter&)>& fill) const {
  const WorkFolder work = TRY(WorkFolder::create(folder_ / "work"));
  ObjectWriter writer = TRY(ObjectWriter::create(work / name, name, master_key_));
  TRY(fill(writer));
  TRY(writer.finish(std::move(description)));
  return publish(work / name, path_of(name));
}

Result<ObjectReader> Store::get(const std::string& name) const {
  return ObjectReader::open(path_of(name), name, master_key_);
}

Secret Store::derive_key(std::string_view purpose) const {
  std::string key = keyed_digest(master_key_.reveal(), purpose);
  return Secret::take(key);
}

bool Store::has(const std::string& name) const {
  return path_exists(path_of(name));
}

Result<std::vector<std::string>> Store::names() const {
  return list_folder(folder_ / "objects");
}

Result<void> Store::remove(const std::string& name) const {
  return remove_tree(path_of(name));
}

}  // namespace unclone::store
