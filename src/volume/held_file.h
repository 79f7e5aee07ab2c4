// A volume's file that is open for reading, for as long as its reader likes.
#pragma once

#include "volume/content.h"

namespace unclone::volume {

/// If the file is removed or replaced meanwhile, it counts in the quota until this is dropped.
class HeldFile {
 public:
  /// `content` is that of `folder`.
  static Result<std::unique_ptr<HeldFile>> open(std::shared_ptr<Folder> folder,
                                                const Content& content, const std::string& path);
  HeldFile(const HeldFile&) = delete;
  HeldFile& operator=(const HeldFile&) = delete;
  ~HeldFile() { folder_->let_go(id_); }

  const Fd& file() const { return file_; }

 private:
  HeldFile(std::shared_ptr<Folder> folder, NodeId id, Fd file)
      : folder_(std::move(folder)), id_(id), file_(std::move(file)) {}

  std::shared_ptr<Folder> folder_;
  NodeId id_;
  Fd file_;
};

}  // namespace unclone::volume
