#include "volume/open_files.h"

#include <fcntl.h>
#include <sys/resource.h>

namespace unclone::volume {

std::shared_ptr<void> Allowance::take(std::size_t count) {
  static std::atomic<std::size_t> by_all;
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  const rlim_t for_all = limit.rlim_cur / (taken_ + count <= kFirstFew ? 2 : 4);
  if (taken_ + count > kMost || by_all + count > for_all) return nullptr;
  taken_ += count;
  by_all += count;
  return {this, [count](Allowance* allowance) {
            allowance->taken_ -= count;
            by_all -= count;
          }};
}

OpenFiles::~OpenFiles() {
  while (!held_.empty()) close(held_.begin()->first);
}

Result<const Fd*> OpenFiles::use(NodeId id, bool for_writing) {
  end_use();
  if (for_writing && mount_.read_only) return system_failure(EROFS, "write a file");
  const auto known = held_.find(id);
  if (known != held_.end() && (known->second.is_writable || !for_writing))
    return &known->second.file;

  Folder& folder = *mount_.folder;
  Fd place = TRY(folder.nodes().open(id, stop_));
  if (S_ISDIR(TRY(Node::at(place)).status.st_mode)) return system_failure(EISDIR, "open a file");
  Held opened{.file = TRY(folder.open(place, for_writing ? O_RDWR : O_RDONLY, !mount_.read_only)),
              .is_writable = for_writing};
  opened.allowed = known != held_.end() ? known->second.allowed : allowance_.take(2);
  if (!opened.allowed) {
    passing_ = std::move(opened.file);
    return &passing_;
  }
  if (known == held_.end()) TRY(folder.hold(id, std::move(place)));
  return &held_.insert_or_assign(id, std::move(opened)).first->second.file;
}

void OpenFiles::close(NodeId id) {
  if (held_.erase(id) != 0) mount_.folder->let_go(id);
}

void OpenFiles::note_captured() {
  for (const auto& [id, held] : held_) mount_.folder->nodes().note_captured(id);
}

}  // namespace unclone::volume
