// Packages of which no digests are kept: npm's, Go's modules, crates, gems, and the folders of Go,
// Python and test browsers. A file there is as it was shipped if it is as old as the rest.
#pragma once

#include <set>

#include "diff/file_list.h"

namespace unclone::diff {

class UnpackedFolders {
 public:
  /// The times of the files in `doubted` prove nothing of one another.
  UnpackedFolders(const FileList& list, const std::set<std::string>& doubted)
      : list_(&list), doubted_(&doubted) {}

  Result<bool> have(const std::string& path);

 private:
  /// When a folder's files were written. At first no time is within it.
  struct Period {
    std::chrono::nanoseconds first = std::chrono::nanoseconds::max();
    std::chrono::nanoseconds last = std::chrono::nanoseconds::min();
  };

  bool is_package(const std::string& folder) const;
  Result<Period> period_of(const std::string& folder) const;
  Result<Period> as_npm_knows(const std::string& folder, Period period) const;

  const FileList* list_;
  const std::set<std::string>* doubted_;
  std::map<std::string, Period> periods_;
};

}  // namespace unclone::diff
