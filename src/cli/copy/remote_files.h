// Copying to and from the files of one sandbox or volume.
#pragma once

#include <sys/stat.h>

#include <atomic>

#include "cli/client.h"

namespace unclone::cli {

/// What a copy has done so far, for another thread to read.
struct CopyProgress {
  std::atomic<std::uint64_t> files = 0;
  std::atomic<std::uint64_t> bytes = 0;
  /// Known only for a single file.
  std::atomic<std::uint64_t> total_bytes = 0;
};

/// What the other side says about its files is not trusted: no name or link of its own can lead a
/// copy outside the destination. The local path "-" is standard input or output.
class RemoteFiles {
 public:
  using Query = std::vector<std::pair<std::string, std::string>>;

  RemoteFiles(Client client, std::vector<std::string> route, Query options, CopyProgress& progress)
      : client_(std::move(client)),
        route_(std::move(route)),
        options_(std::move(options)),
        progress_(&progress) {}

  Result<void> copy_in(const Path& from, const Path& to) const;
  Result<void> copy_out(const Path& from, const Path& to) const;

 private:
  ApiCall call(const char* method, const std::string& action, const Path& path,
               Query query = {}) const;

  Result<void> send(const Path& from, const Path& to, const struct stat& status) const;
  Result<void> send_file(const Path& from, const Path& to, mode_t mode) const;
  Result<void> make_folder(const Path& path, mode_t mode, bool to_be_filled) const;

  Result<Json> describe_past_links(const Path& path) const;
  Result<void> fetch(const Path& from, const Path& to, const Json& entry, int depth) const;
  Result<void> fetch_folder(const Path& from, const Path& to, mode_t mode, int depth) const;
  Result<void> fetch_file(const Path& from, const Path& to, mode_t mode, bool named_by_user) const;

  Client client_;
  std::vector<std::string> route_;
  Query options_;
  CopyProgress* progress_;
};

}  // namespace unclone::cli
