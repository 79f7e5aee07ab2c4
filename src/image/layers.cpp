#include "image/layers.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/io/file.h"
#include "base/io/sparse.h"
#include "base/text/text.h"

namespace unclone::image {

Result<void> Layers::add(const Path& file, const std::string& digest, const WorkFolder& work) {
  if (has(digest)) return {};
  TRY(make_folders(folder_));
  const Path copy = work / digest;
  if (::link(file.c_str(), copy.c_str()) != 0) {
    const Fd from = TRY(Fd::open(file, O_RDONLY));
    TRY(copy_sparse(from, TRY(Fd::open(copy, O_WRONLY | O_CREAT))));
  }
  return publish(copy, folder_ / digest);
}

bool Layers::has(const std::string& digest) const {
  return path_exists(folder_ / digest);
}

Result<Path> Layers::verified(const std::string& digest) {
  const auto known = [&] {
    const std::scoped_lock lock(mutex_);
    return verified_.contains(digest);
  };
  if (known()) return folder_ / digest;
  const std::scoped_lock one_reader(checking_);
  if (!known()) TRY(check(digest));
  const std::scoped_lock lock(mutex_);
  verified_.insert(digest);
  return folder_ / digest;
}

Result<void> Layers::check(const std::string& digest) const {
  const Path path = folder_ / digest;
  if (!has(digest)) return fail(Fault::damaged, "the disk layer {} is missing", path);
  if (TRY(digest_sparse_file(TRY(Fd::open(path, O_RDONLY)))) == digest) return {};
  return fail(Fault::damaged, "the disk layer {} fails its check", path);
}

Result<void> Layers::discard(const std::string& digest) {
  const std::scoped_lock lock(mutex_);
  verified_.erase(digest);
  return remove_tree(folder_ / digest);
}

Result<void> Layers::keep_only(const std::set<std::string>& digests) {
  if (!path_exists(folder_)) return {};
  const std::scoped_lock lock(mutex_);
  for (const std::string& digest : TRY(list_folder(folder_))) {
    if (digests.contains(digest) || !is_hex(digest, 64)) continue;
    verified_.erase(digest);
    TRY(remove_tree(folder_ / digest));
  }
  return {};
}

}  // namespace unclone::image
