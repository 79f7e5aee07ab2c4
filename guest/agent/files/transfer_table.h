// The uploads and downloads of the present conversation. Each holds its file open.
#pragma once

#include <map>

#include "agent/files/new_content.h"

namespace unclone::agent {

class TransferTable {
 public:
  // A request may also be one by itself, which holds nothing.
  Result<wire::Written> answer(const wire::WriteFile& request);
  Result<wire::FileData> answer(const wire::ReadFile& request);
  Result<wire::Done> answer(const wire::EndTransfer& request);

  /// They end with the next `drop_abandoned`.
  void abandon_all();
  /// Not while the workload is frozen: closing a file may wait for the program that serves it.
  void drop_abandoned() { abandoned_.clear(); }

 private:
  struct Source {
    Fd file;
    /// When it was opened.
    struct stat status{};
    /// One may write through a mapping, which changes none of the file's times.
    bool has_writer = false;
  };
  struct Open {
    std::map<std::uint64_t, std::unique_ptr<NewContent>> uploads;
    std::map<std::uint64_t, Source> downloads;
  };

  static Result<wire::FileData> read(const Source& source, const wire::ReadFile& request);

  Open open_;
  std::vector<std::unique_ptr<Open>> abandoned_;
};

}  // namespace unclone::agent
