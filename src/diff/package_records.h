// The digests that package managers keep of the files that they have installed: dpkg, apk, rpm, pip
// and conda. A package that is known to have been made on the spot does not count.
#pragma once

#include <set>
#include <unordered_set>

#include "diff/file_list.h"

namespace unclone::diff {

class PackageRecords {
 public:
  /// The lists are lowest first. Records count wherever they lie, so those of containers do too.
  static Result<PackageRecords> read(std::span<const FileList> lists);

  /// Whether a package shipped exactly that content, under whichever name.
  Result<bool> have(std::string_view path, const ListedFile& file) const;

 private:
  Result<void> add_record(const FileList& list, const std::string& path, const ListedFile& file);
  Result<void> add_debian_package(const FileList& list, const std::string& stem);
  void add_debian_settings(std::string_view status);
  void add_words(std::string_view text);

  std::set<std::string, std::less<>> debian_packages_;
  /// Both ends of each word that could be a digest. A database's page may end within one.
  std::unordered_set<std::string> ends_;
};

}  // namespace unclone::diff
