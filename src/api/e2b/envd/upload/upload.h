// Writes the files of an upload as they arrive, one after another.
#pragma once

#include "api/e2b/envd/call.h"
#include "api/e2b/envd/upload/upload_body.h"
#include "api/log.h"

namespace unclone::api::envd {

/// A file that is cut short stays as it was. Those before it in the body are written.
// NOLINTNEXTLINE(misc-multiple-inheritance): its callbacks keep it alive
class Upload final : public http::Sink, public std::enable_shared_from_this<Upload> {
 public:
  static constexpr std::size_t kMostFiles = 10'000;

  struct Target {
    std::shared_ptr<service::Instance> instance;
    /// Empty if each file names its own.
    std::string path;
    std::string user;
    wire::Attributes metadata;
  };

  Upload(Target target, UploadBody body) : target_(std::move(target)), body_(std::move(body)) {}

  void write(std::string piece, bool last, Taken taken) override;
  void conclude(const Result<void>& outcome, Response& response) override;

 private:
  void advance(const Taken& taken);
  Result<void> begin_file(const PartHead& head);
  void end_file(const Taken& taken);

  Target target_;
  UploadBody body_;
  wire::Location location_;
  std::shared_ptr<http::Sink> file_;
  std::size_t files_ = 0;
  /// Their JSON, with commas between.
  std::string written_;
};

}  // namespace unclone::api::envd
