// The files of a layout or of `docker save`, in a folder or in a tar. No name or link leads out.
#pragma once

#include <map>

#include "base/io/work_folder.h"
#include "oci/blob.h"

namespace unclone::oci {

class Bundle {
 public:
  /// A compressed tar is unpacked into a nameless file in `work`, up to twice `largest`.
  static Result<Bundle> open(const Path& path, const WorkFolder& work, std::uint64_t largest);

  /// Fails with Fault::not_found if there is no such file.
  Result<Blob> find(std::string_view name) const;

 private:
  struct Member {
    Blob content;
    /// For a link, the member that it names.
    std::string target;
  };

  Bundle() = default;
  Result<void> list_members(const Blob& tar);
  Result<Blob> find_in_folder(const std::string& name) const;

  Fd folder_;
  std::map<std::string, Member> members_;
};

}  // namespace unclone::oci
